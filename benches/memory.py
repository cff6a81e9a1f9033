"""How far a fit raises resident memory, model included."""

import multiprocessing
from argparse import Namespace

from scipy import sparse

from benches.common import PEAK_RESET, header, peak_growth, row, simulate
from benches.linear_cases import make
from benches.scaling import FIXED
from groves import AdditiveGrovesRegressor, balancing_weights, enet_path


def run(options: Namespace) -> None:
    if not PEAK_RESET.exists():
        print("Skipped: memory is read from Linux's /proc.")
        return
    header("Fit", "Input, MB", "Peak beyond it, MB")
    jobs = [(_groves, dtype) for dtype in ("float64", "float32")]
    jobs += [(_linear, name) for name in ("wide", "tall", "logistic", "sparse")]
    jobs.append((_balance, "C"))
    for job, variant in jobs:
        # A new process, whose allocator holds no freed memory to reuse.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            row(*pool.apply(job, (variant, options.threads)))


def _groves(dtype: str, n_jobs: int) -> tuple[str, float, float]:
    x, y = simulate(1_000_000, 50)
    x = x.astype(dtype, order="C")
    settings = FIXED | {"leaf_fraction": (0.05, 0.01), "n_bags": 2}
    model = AdditiveGrovesRegressor(**settings, n_jobs=n_jobs, random_state=0, progress=False)
    return f"Groves, 1,000,000 × 50, {dtype}", x.nbytes / 1e6, peak_growth(model.fit, x, y)


def _linear(name: str, n_jobs: int) -> tuple[str, float, float]:
    case = make(name)
    x, loss = case.x, "logistic" if case.logistic else "squared"
    size = x.data.nbytes + x.indices.nbytes if sparse.issparse(x) else x.nbytes
    growth = peak_growth(enet_path, x, case.y, l1_ratio=1, eps=case.eps, loss=loss, n_jobs=n_jobs)
    return f"Lasso path, {case.title}", size / 1e6, growth


def _balance(order: str, _: int) -> tuple[str, float, float]:
    x = simulate(1_000_000, 100)[0].astype("float64", order=order)
    growth = peak_growth(balancing_weights, x, x[x[:, :10].mean(axis=1) > 0.6].mean(axis=0))
    return "Balancing weights, 1,000,000 × 100", x.nbytes / 1e6, growth
