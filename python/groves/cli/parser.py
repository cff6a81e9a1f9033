"""The commands' arguments. This module imports no library.

An option that stands for a Python argument is stored under that argument's name.
"""

from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Sequence
from typing import Any

import groves
from groves._core import __version__
from groves.cli.methods import METHODS, OPTIONS, method_name, methods_taking

_SUMMARIES = {
    "fit": "fit groves to a file",
    "predict": "predict a file's rows with a saved model",
    "discover": "find the features that matter, and which of them interact",
    "effect": "estimate the effect of a treatment",
    "demo": "fit and estimate an effect on simulated data",
}
_EXAMPLES = {
    "fit": (
        "homes.csv --target price --out homes.groves",
        "homes.csv --target price --cv 5 --effort fast --report fit.html",
    ),
    "predict": ("homes.groves new.csv", "homes.groves new.csv --std --out prices.csv"),
    "discover": (
        "homes.csv --target price --report homes.html",
        "homes.csv --target price --features area age --json",
    ),
    "effect": (
        "staff.csv --outcome pay --treatment trained --report pay.html",
        "staff.csv --outcome pay --treatment trained hours --covariates age grade",
        "staff.csv --outcome pay --treatment trained --method matching --ratio 2",
        "staff.csv --outcome pay --treatment trained --method compare",
    ),
    "demo": ("--effort fast --report demo.html",),
}
_EFFORTS = ("fast", "balanced", "best")
_COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
_RENAMED = {"random_state": "--seed", "n_jobs": "--jobs", "sample_weight": "--weight"}


def flag_of(argument: str) -> str:
    return _RENAMED.get(argument, f"--{argument.replace('_', '-')}")


def parse(argv: Sequence[str]) -> Namespace:
    """Exits with status 2 on wrong usage."""
    parser = ArgumentParser(
        prog="groves",
        description=groves.__doc__,
        epilog=_examples([f"{name} {examples[0]}" for name, examples in _EXAMPLES.items()]),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"groves {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, add_options in zip(
        _SUMMARIES, (_fit, _predict, _discover, _effect, _demo), strict=True
    ):
        add_options(
            commands.add_parser(
                name,
                help=_SUMMARIES[name],
                description=f"{_SUMMARIES[name].capitalize()}.",
                epilog=_examples([f"{name} {example}" for example in _EXAMPLES[name]]),
                formatter_class=RawDescriptionHelpFormatter,
            )
        )
    options = parser.parse_args(argv)
    if options.command == "effect" and (misuse := _misuse(options)):
        commands.choices["effect"].error(misuse)
    return options


def _examples(commands: Sequence[str]) -> str:
    return "\n  groves ".join(["examples:", *commands])


def _fit(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN [--out MODEL] [options]"
    add = _file(parser)
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add(
        "--task",
        choices=("auto", "numbers", "counts", "classes"),
        default="auto",
        help="what the target holds; by default, text and booleans are classes",
    )
    _columns(parser, "--features", "the columns to predict from")
    add("--groups", metavar="COLUMN", help="sites or patients, whose rows are held out together")
    add = parser.add_argument_group("model").add_argument
    add("--out", metavar="MODEL", help="where to save the model")
    add("--cv", type=int, metavar="K", help="also measure the error by K-fold cross-validation")
    add(
        "--forbid",
        nargs="+",
        action="append",
        metavar="COLUMN",
        help="columns that no tree may use together; repeat it for more sets",
    )
    add("--n-trees", type=_auto_or(int), metavar="N", help="trees in a grove")
    add(
        "--leaf-fraction",
        type=_auto_or(float),
        metavar="ALPHA",
        help="0 to 1; smaller grows larger trees",
    )
    add("--n-bags", type=_auto_or(int), metavar="B", help="groves to average")
    add(
        "--training",
        choices=("auto", "classical", "layered", "dynamic", "randomized"),
        help="how a grove is grown",
    )
    _effort(add)
    _shared(parser)


def _predict(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model saved by `groves fit`")
    _file(parser)
    add("--out", metavar="FILE", help="a CSV, TSV or Parquet file; by default CSV is printed")
    add("--std", action="store_true", help="add the standard deviation between bags")
    _shared(parser, trains=False)


def _discover(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN [options]"
    add = _file(parser)
    add("--target", required=True, metavar="COLUMN", help="numbers, counts or two classes")
    _columns(parser, "--features", "the columns to choose among")
    add("--groups", metavar="COLUMN", help="sites or patients, whose rows are held out together")
    add("--offset", metavar="COLUMN", help="known scores; for counts, the log of the exposure")
    add = parser.add_argument_group("analysis").add_argument
    add(
        "--loss",
        choices=("auto", "squared", "logistic", "poisson"),
        help="by default logistic for a target of two values, and otherwise squared",
    )
    add("--level", type=float, help="the chance of any false interaction (default: 0.05)")
    add("--max-order", type=int, metavar="K", help="the largest sets to test (default: 3)")
    add("--max-sets", type=int, metavar="N", help="sets to test of each size (default: 60)")
    add("--max-features", type=int, metavar="N", help="features to select among (default: 50)")
    _shared(parser)


def _effect(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --outcome COLUMN --treatment COLUMN [--method METHOD] [options]"
    add = _file(parser)
    add("--outcome", required=True, metavar="COLUMN", help="the numbers that may be affected")
    add("--treatment", required=True, help="two arms; for double_ml, doses too", **_COLUMNS)
    add("--treated", metavar="LEVEL", help="which of two levels is the treated one")
    _columns(parser, "--covariates", "the columns to adjust for")
    add("--clusters", help="labels of dependent rows; for double_ml, two may cross", **_COLUMNS)
    listed = "\n".join(f"{name:<28}{method.summary}" for name, method in METHODS.items())
    add = parser.add_argument_group("methods", listed).add_argument
    add(
        "--method",
        type=method_name,
        choices=METHODS,
        default="double_ml",
        metavar="METHOD",
        help="one of the above; another method's options are refused",
    )
    add(
        "--estimand",
        choices=("ate", "att", "atc", "ato", "late"),
        help="the average effect on everyone (double_ml's default), the treated (the others' "
        "default) or the controls, where the arms overlap, or on those whom an instrument moves",
    )
    add("--expand", action="store_const", const=True, help="also adjust for squares and products")
    add("--clip", type=_auto_or(float), metavar="P", help="the least chance of either arm")
    _cross_fitting(parser)
    _balancing(parser)
    add = parser.add_argument_group("compare and modifiers").add_argument
    add("--methods", nargs="+", type=method_name, metavar="METHOD", help="compare only these")
    add("--modifiers", help="test only these covariates", **_COLUMNS)
    add("--level", type=float, help="the chance of any false modifier (default: 0.05)")
    _shared(parser)


def _cross_fitting(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("double_ml")
    add = group.add_argument
    add("--instrument", help="what moves only the treatment", **_COLUMNS)
    add(
        "--model",
        choices=("auto", "interactive", "partially_linear"),
        help="whether the effect may differ between rows; by default it may, for two arms",
    )
    add(
        "--learner",
        choices=("auto", "groves", "forest", "lasso"),
        help="what predicts from the covariates; auto blends a lasso with groves",
    )
    either = group.add_mutually_exclusive_group().add_argument
    either("--n-folds", type=int, metavar="K", help="folds of cross-fitting (default: 5)")
    either("--folds", metavar="COLUMN", help="or each row's fold")
    add("--n-repeats", type=_auto_or(int), metavar="R", help="random splits to pool")
    add("--calibrate", action=BooleanOptionalAction, help="refit the propensities (default: yes)")
    _effort(add)


def _balancing(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("balancing, weighting and matching").add_argument
    add("--zeta", type=float, help="near 1 favours balance, near 0 even weights (default: 0.5)")
    add("--max-weight", type=float, metavar="SHARE", help="a cap on a row's balancing weight")
    add("--scope", choices=("auto", "population", "sample"), help="whose effect is bounded")
    add("--propensity", choices=("logistic", "groves"), help="the model of the treatment")
    add("--tolerance", type=float, metavar="SD", help="the imbalance that stable weights may leave")
    add("--ratio", type=int, metavar="N", help="matches per row (default: 1)")
    add("--caliper", type=float, metavar="SD", help="the greatest distance of a match")
    add("--replace", action=BooleanOptionalAction, help="reuse rows as matches (default: yes)")


def _misuse(options: Namespace) -> str | None:
    method = options.method
    for name in OPTIONS:
        if getattr(options, name) is not None and name not in METHODS[method].options:
            takers = ", ".join(methods_taking(name))
            return f"{flag_of(name)} does not apply to --method {method}, only to {takers}"
    if len(options.treatment) > 1 and method != "double_ml":
        return f"--method {method} takes one --treatment; double_ml takes several"
    if len(options.clusters or ()) > 1 and method not in ("double_ml", "modifiers"):
        return f"--method {method} takes one column of --clusters; double_ml takes two"
    return None


def _demo(parser: ArgumentParser) -> None:
    _effort(parser.add_argument)
    _shared(parser)


def _file(parser: ArgumentParser) -> Any:
    """Returns what adds an option to the same group."""
    add = parser.add_argument_group("data").add_argument
    add("file", metavar="FILE", help="CSV, TSV, Parquet, Arrow, Excel, Stata or TreeExtra")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first)")
    add("--attributes", metavar="FILE", help="TreeExtra's attribute file (default: NAME.attr)")
    return add


def _columns(parser: ArgumentParser, option: str, meaning: str) -> None:
    group = parser.add_argument_group("columns")
    either, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    either(option, help=f"{meaning} (default: all others but row identifiers)", **_COLUMNS)
    either("--drop", default=[], help="columns to leave out", **_COLUMNS)
    add("--keep", default=[], help="columns to use whatever they look like", **_COLUMNS)
    add("--text", default=[], help="columns to read as categories", **_COLUMNS)
    add("--weight", dest="sample_weight", metavar="COLUMN", help="the rows' weights")


def _effort(add: Any) -> None:
    add("--effort", choices=_EFFORTS, help="time against accuracy (default: balanced)")


def _shared(parser: ArgumentParser, trains: bool = True) -> None:
    add = parser.add_argument
    if trains:
        add("--report", metavar="PATH", help="also write a report, as one HTML file")
        add(
            "--seed",
            dest="random_state",
            type=int,
            default=0,
            metavar="N",
            help="the same seed gives the same result (default: 0)",
        )
    add("--jobs", dest="n_jobs", type=int, metavar="N", help="threads (default: all cores)")
    add("--json", action="store_true", help="print the result as JSON")


def _auto_or(number: type) -> Any:
    def parse(text: str) -> Any:
        try:
            return text if text == "auto" else number(text)
        except ValueError:
            raise ArgumentTypeError(f"expected auto or {number.__name__}, got {text!r}") from None

    return parse
