"""`groves demo`"""

from argparse import Namespace

import numpy as np

from groves import arguments, datasets
from groves.causal.double_ml import double_ml
from groves.cli.inputs import given
from groves.cli.outputs import check_outputs, show
from groves.text import aligned
from groves.trees.regressor import AdditiveGrovesRegressor

_TRUE_EFFECT = 1.0


def run(options: Namespace) -> None:
    check_outputs(options)
    seed = arguments.seed(options.random_state)
    settings = given(options, ("effort", "random_state", "n_jobs"))
    sample = datasets.hooker(11_000, random_state=seed)
    features, target = sample.drop("y"), sample["y"].to_numpy()

    def error(model: AdditiveGrovesRegressor) -> float:
        predicted = model.fit(features[:1000], target[:1000]).predict(features[1000:])
        return float(np.sqrt(np.mean((predicted - target[1000:]) ** 2)) / target.std())

    model = AdditiveGrovesRegressor(**settings)
    errors = {"unrestricted": error(model)}
    # The same settings, so that only the restriction differs.
    names = ("n_trees", "leaf_fraction", "shrinkage", "n_bags")
    model.set_params(**{name: getattr(model, f"{name}_") for name in names})
    errors["interacting_pair_forbidden"] = error(model.set_params(forbid=[("x1", "x2")]))
    errors["additive_pair_forbidden"] = error(model.set_params(forbid=[("x1", "x4")]))

    study = datasets.confounded(4000, effect=_TRUE_EFFECT, random_state=seed)
    outcomes, is_treated = study["outcome"].to_numpy(), study["treatment"].to_numpy() == 1
    naive = float(outcomes[is_treated].mean() - outcomes[~is_treated].mean())
    effect = double_ml(study, outcome="outcome", treatment="treatment", **settings)

    labels = (
        "Unrestricted",
        "x1 and x2 kept apart (they interact)",
        "x1 and x4 kept apart (they do not)",
    )
    sections = [
        aligned(
            "Hooker's function from 1,000 rows: RMSE on new rows, over the target's SD",
            {label: f"{value:.3f}" for label, value in zip(labels, errors.values(), strict=True)},
        ),
        aligned(
            "A confounded study",
            {"True effect": f"{_TRUE_EFFECT:.3f}", "Difference in means": f"{naive:.3f}"},
        ),
        str(effect),
    ]
    fields = {"true_effect": _TRUE_EFFECT, "difference_in_means": naive, "effect": effect.to_dict()}
    options.notes.append(f"The data is simulated, and the true effect is {_TRUE_EFFECT:g}.")
    show(options, {"relative_rmse": errors} | fields, "\n\n".join(sections), effect.to_html)
