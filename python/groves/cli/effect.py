"""`groves effect`"""

from argparse import Namespace

from groves.causal.double_ml import double_ml
from groves.cli.common import read_table, show, training_options


def run(options: Namespace) -> None:
    frame, covariates = read_table(options, [options.outcome, options.treatment])
    names = ("outcome", "treatment", "treated", "model", "learner", "n_folds")
    effect = double_ml(
        frame,
        covariates=covariates,
        **{name: getattr(options, name) for name in names},
        **training_options(options),
    )
    show(options, effect.to_dict(), str(effect))
