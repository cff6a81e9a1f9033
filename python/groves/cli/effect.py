"""`groves effect`"""

from argparse import Namespace

from groves.causal.double_ml import double_ml
from groves.cli.common import read_table, show, training_options

_PASSED_ON = (
    *("outcome", "treatment", "treated", "instrument", "clusters", "sample_weight"),
    *("model", "estimand", "learner", "n_folds", "n_repeats"),
)


def run(options: Namespace) -> None:
    roles = [options.outcome, options.treatment, *(options.instrument or ())]
    roles += [*(options.clusters or ()), *filter(None, [options.sample_weight])]
    frame, covariates = read_table(options, roles)
    effect = double_ml(
        frame,
        covariates=covariates,
        **{name: getattr(options, name) for name in _PASSED_ON},
        **training_options(options),
    )
    show(options, effect.to_dict(), str(effect))
