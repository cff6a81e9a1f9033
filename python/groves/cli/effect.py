"""`groves effect`"""

import inspect
from argparse import Namespace
from typing import Any

import groves
from groves.cli.inputs import given, read_table
from groves.cli.methods import METHODS
from groves.cli.outputs import check_outputs, public_fields, show
from groves.data.columns import require_columns
from groves.data.files import respelled


def run(options: Namespace) -> None:
    check_outputs(options)
    method, clusters = METHODS[options.method], options.clusters or []
    roles = [options.outcome, *options.treatment, *(options.instrument or ()), *clusters]
    frame, covariates = read_table(
        options,
        [*roles, options.sample_weight, options.folds],
        options.covariates,
        mentioned=options.modifiers or (),
        shared=clusters,
    )
    analysis = getattr(groves, method.function)
    common = {"outcome", "treatment", "treated", "clusters", "random_state", "n_jobs"}
    accepted = common.intersection(inspect.signature(analysis).parameters)
    settings = given(options, [*accepted, *method.options])
    for name in ("treatment", "clusters"):
        if len(settings.get(name, ())) == 1:
            (settings[name],) = settings[name]
    if options.modifiers:
        settings["modifiers"] = respelled(options.modifiers, covariates)
        require_columns(settings["modifiers"], frame.columns, "`modifiers`")
    result = analysis(frame, covariates=covariates, **settings, **method.fixed)
    show(options, _fields(result, options), str(result), result.to_html)


def _fields(result: Any, options: Namespace) -> Any:
    """Without the values for each row."""
    if options.method == "compare":
        return {"table": result.table} | public_fields(result)
    if options.method == "modifiers":
        return {"features": result.features} | public_fields(result, without=("predictions",))
    return result.to_dict() | ({"effects": result.effects} if len(options.treatment) > 1 else {})
