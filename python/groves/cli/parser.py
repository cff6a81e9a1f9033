"""The commands' arguments. This module imports no library."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from typing import Any

import groves
from groves._core import __version__


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="groves", description=groves.__doc__)
    parser.add_argument("--version", action="version", version=f"groves {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, example: str) -> ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  groves {name} {example}",
            formatter_class=RawDescriptionHelpFormatter,
        )

    _fit(command("fit", "fit groves to a file", "homes.csv --target price --out homes.groves"))
    _predict(command("predict", "predict a file's rows with a saved model", "homes.groves new.csv"))
    _effect(
        command(
            "effect",
            "estimate the effect of a treatment",
            "staff.csv --outcome pay --treatment trained --covariates age grade",
        )
    )
    _shared(command("demo", "fit and estimate an effect on simulated data", "--seed 1"))
    return parser


def _fit(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _file(parser)
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add(
        "--task",
        choices=("auto", "numbers", "counts", "classes"),
        default="auto",
        help="what the target holds; by default, text and booleans are classes",
    )
    add("--out", metavar="MODEL", help="where to save the model")
    _columns(parser, "--features", "the columns to predict from")
    add("--weight", metavar="COLUMN", help="the rows' weights")
    add("--groups", metavar="COLUMN", help="sites or patients, whose rows are held out together")
    add("--cv", type=int, metavar="K", help="also measure the error by K-fold cross-validation")
    add(
        "--forbid",
        nargs="+",
        action="append",
        metavar="COLUMN",
        help="columns that no tree may use together; repeat it for more sets",
    )
    add("--n-trees", type=_auto_or(int), default="auto", metavar="N", help="trees in a grove")
    add(
        "--leaf-fraction",
        type=_auto_or(float),
        default="auto",
        metavar="ALPHA",
        help="0 to 1; smaller grows larger trees",
    )
    add("--n-bags", type=_auto_or(int), default="auto", metavar="B", help="groves to average")
    add("--training", default="auto", help="auto, classical, layered, dynamic or randomized")
    _shared(parser)


def _predict(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a model saved by `groves fit`")
    _file(parser)
    add("--out", metavar="FILE", help="a CSV or Parquet file to write; by default CSV is printed")
    add("--std", action="store_true", help="add the standard deviation between bags")
    _shared(parser, trains=False)


def _effect(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _file(parser)
    add("--outcome", required=True, metavar="COLUMN", help="the numbers that may be affected")
    add("--treatment", required=True, metavar="COLUMN", help="a dose, or two arms")
    _columns(parser, "--covariates", "the columns to adjust for")
    add("--treated", metavar="LEVEL", help="which of two levels is the treated one")
    add("--instrument", nargs="+", metavar="COLUMN", help="what moves only the treatment")
    add("--clusters", nargs="+", metavar="COLUMN", help="one or two labels of dependent rows")
    add("--weight", dest="sample_weight", metavar="COLUMN", help="the rows' sampling weights")
    add("--model", default="auto", help="auto, interactive or partially_linear")
    add("--estimand", help="for two arms: ate (default), att, atc or ato")
    add("--learner", default="auto", help="auto, groves, forest or lasso")
    add("--n-repeats", type=_auto_or(int), default="auto", metavar="R", help="splits to pool")
    add("--n-folds", type=int, default=5, metavar="K", help="folds of cross-fitting (default: 5)")
    _shared(parser)


def _file(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a CSV, TSV, Parquet, Arrow, Excel, Stata or TreeExtra file")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first)")
    add("--attributes", metavar="FILE", help="TreeExtra's attribute file (default: NAME.attr)")


def _columns(parser: ArgumentParser, option: str, meaning: str) -> None:
    common: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
    group = parser.add_mutually_exclusive_group()
    group.add_argument(option, dest="columns", help=f"{meaning} (default: all others)", **common)
    group.add_argument("--drop", default=[], help="columns to leave out", **common)
    parser.add_argument("--text", default=[], help="columns to read as categories", **common)


def _shared(parser: ArgumentParser, trains: bool = True) -> None:
    add = parser.add_argument
    if trains:
        add("--effort", default="balanced", help="fast, balanced (default) or best")
        add("--seed", type=int, default=0, help="the same seed gives the same result (default: 0)")
    add("--jobs", type=int, metavar="N", help="threads (default: all cores)")
    add("--json", action="store_true", help="print the result as JSON")


def _auto_or(number: type) -> Any:
    def parse(text: str) -> Any:
        try:
            return text if text == "auto" else number(text)
        except ValueError:
            raise ArgumentTypeError(f"expected auto or {number.__name__}, got {text!r}") from None

    return parse
