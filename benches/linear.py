"""Elastic-net paths and cross-validation against four peers, on one thread at matched accuracy."""

import os
import shutil
import subprocess
import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

from benches.common import header, row, timed
from benches.linear_cases import NAMES, Case, make
from groves import ElasticNetCV, LogisticNetCV, enet_path

_ACCURACY = 1e-6
# Each peer's tolerances, from loose to tight.
_DECADES = {
    "glmnet": range(7, 15),
    "adelie": range(7, 15),
    "scikit-learn": range(3, 10),
    "skglm": range(4, 10),
}
# A peer is given up once it is this many times slower than the best so far.
_HOPELESS = 1.5
_PEERS = Path(__file__).parent / "peers"
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Peer:
    name: str
    command: list[object]
    folder: Path

    def time(
        self, job: str, tolerance: str, limit: float | None = None
    ) -> tuple[float, np.ndarray] | None:
        """Seconds and the fit, or None if it takes longer than `limit`."""
        command = list(map(str, [*self.command, self.folder, job, tolerance]))
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=os.environ | _ONE_THREAD
        ) as process:
            process.stdout.readline()
            try:
                # Quick peers repeat for half a second, and all need time to exit.
                status = process.wait(limit and limit + 1.5)
            except subprocess.TimeoutExpired:
                process.kill()
                return None
        if status:
            raise RuntimeError(f"{self.name} failed")
        result = np.fromfile(self.folder / "result")
        return float(result[0]), result[1:]


def run(options: Namespace) -> None:
    header(
        "Case",
        "Job",
        "groves, s",
        "Fastest peer, s",
        "Ratio",
        "Peers' defaults, s",
        "Ratio",
        "Two threads",
    )
    for name in options.cases or NAMES:
        if case := make(name):
            with TemporaryDirectory() as folder:
                _write(case, Path(folder))
                _compare(case, _peers(case, Path(folder), options))


def _peers(case: Case, folder: Path, options: Namespace) -> list[Peer]:
    script = _PEERS / "solvers.py"
    commands = {"glmnet": ["Rscript", _PEERS / "glmnet.R"]} if shutil.which("Rscript") else {}
    if options.adelie:
        commands["adelie"] = [options.adelie, script, "adelie"]
    # scikit-learn has no logistic path, and its sparse one has no intercept.
    if not case.logistic and not sparse.issparse(case.x):
        commands["scikit-learn"] = [sys.executable, script, "scikit-learn"]
    commands["skglm"] = [sys.executable, script, "skglm"]
    return [Peer(name, command, folder) for name, command in commands.items()]


def _write(case: Case, folder: Path) -> None:
    arrays = {
        "settings": [*case.x.shape, case.l1_ratio, case.logistic],
        "y": case.y,
        "alphas": case.alphas,
        "folds": case.folds,
    }
    if sparse.issparse(case.x):
        arrays |= {"x": case.x.data, "rows": case.x.indices, "starts": case.x.indptr}
    else:
        arrays["x"] = case.x.ravel(order="F")
    for name, values in arrays.items():
        np.asarray(values, np.float64).tofile(folder / name)


def _compare(case: Case, peers: list[Peer]) -> None:
    common = {"l1_ratio": case.l1_ratio, "alphas": case.alphas, "standardize": False}
    loss, repeats = (
        "logistic" if case.logistic else "squared",
        3 if case.x.size > 10**6 or sparse.issparse(case.x) else 30,
    )
    seconds, path = timed(
        lambda: enet_path(case.x, case.y, loss=loss, n_jobs=1, **common), repeats=repeats
    )
    tight = enet_path(case.x, case.y, loss=loss, tol=1e-12, **common)
    optimum = case.objectives(tight.coefs, tight.intercepts)
    if (case.objectives(path.coefs, path.intercepts) > optimum * (1 + _ACCURACY)).any():
        raise RuntimeError("groves missed the accuracy")
    matched = _match_accuracy(case, peers, optimum)
    model = (LogisticNetCV if case.logistic else ElasticNetCV)(
        cv=PredefinedSplit(case.folds), **common
    )
    one, two = (
        timed(model.set_params(n_jobs=n_jobs).fit, case.x, case.y, repeats=repeats // 3 + 1)[0]
        for n_jobs in (1, 2)
    )
    is_wide = case.x.shape[1] > case.x.shape[0]
    defaults = [
        (peer, "default") for peer in peers if is_wide and peer.name in ("glmnet", "adelie")
    ]

    matched.sort(key=lambda entry: entry[0])
    fastest = {"path": matched[0][:2], "cv": _fastest("cv", [entry[1:] for entry in matched])}
    for job, ours in (("path", seconds), ("cv", one)):
        cells = []
        for best in (fastest[job], _fastest(job, defaults)):
            cells += [f"{best[0]:.3g} ({best[1].name})", best[0] / ours] if best else ["", ""]
        row(case.title, job, ours, *cells, one / two if job == "cv" else "")


def _match_accuracy(
    case: Case, peers: list[Peer], optimum: np.ndarray
) -> list[tuple[float, Peer, str]]:
    """The time of each peer that is in the running, at its loosest tolerance that is accurate."""
    matched: list[tuple[float, Peer, str]] = []
    for peer in peers:
        limit = min((_HOPELESS * entry[0] for entry in matched), default=None)
        for decade in _DECADES[peer.name]:
            if not (result := peer.time("path", f"1e-{decade}", limit)):
                break
            fit = result[1].reshape(len(optimum), -1).T
            excess = case.objectives(fit[1:], fit[0]) / optimum - 1
            if excess.min() < -_ACCURACY / 100:
                raise RuntimeError(f"{peer.name} found a lower objective than the reference")
            if excess.max() <= _ACCURACY:
                matched.append((result[0], peer, f"1e-{decade}"))
            if excess.max() <= _ACCURACY or (limit and result[0] > limit):
                break
    return matched


def _fastest(job: str, entries: list[tuple[Peer, str]]) -> tuple[float, Peer] | None:
    best = None
    for peer, tolerance in entries:
        result = peer.time(job, tolerance, best and best[0])
        if result and (best is None or result[0] < best[0]):
            best = (result[0], peer)
    return best
