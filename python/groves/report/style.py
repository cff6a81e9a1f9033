"""What charts have in common."""

import re
from textwrap import wrap
from typing import Any

import numpy as np

from groves.report.altair import alt

WIDTH = 480
LIGHT_GREY, GREY, DARK_GREY = "#e6e6e6", "#9a9a9a", "#555555"
BLUE, ORANGE = "#1f66a8", "#d9730d"
# Of an axis or legend. Vega's default spells out every zero of 2e-11, and lets labels touch.
NUMBERS: dict[str, Any] = {"format": ",.12~g", "labelSeparation": 8}
# vl-convert aborts the process on what XML forbids, and expressions end at line separators.
_UNDRAWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# Vega mistakes these for a keyword, or for the members of every JavaScript object.
_RESERVED = {
    *("if", "constructor", "toString", "toLocaleString", "valueOf", "__proto__"),
    *("hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable"),
    *(f"__{verb}{kind}etter__" for verb in ("define", "lookup") for kind in "GS"),
}


def drawable(value: Any) -> Any:
    """With any text in it made safe to draw. The user's names and labels must pass through it."""
    if isinstance(value, dict):
        return {key: drawable(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(drawable, value))
    if not isinstance(value, str):
        return value
    # A space of no width sets it apart.
    return f"{value}\u200b" if value in _RESERVED else _UNDRAWABLE.sub("\ufffd", value)


def inline(rows: list[dict[str, Any]]) -> Any:
    return alt.Chart(alt.InlineData(values=drawable(rows)))


def wrapped(text: str, width: int = 70) -> str | list[str]:
    """A title, in up to four lines."""
    lines = wrap(drawable(text), width, max_lines=4, placeholder="…")
    return lines if len(lines) > 1 else "".join(lines)


def shortened(length: int, label: str = "datum.label") -> dict[str, Any]:
    """Properties of an axis or legend. Long names tend to differ at their ends, so those stay.

    In a product of names, each keeps its own ends.
    """
    factors = f"replace({label}, regexp('([^×]{{15}})[^×]{{3,}}([^×]{{11}})', 'gu'), '$1…$2')"
    ends = f"^(.{{{length // 2}}}).{{2,}}(.{{{length // 2}}})$"
    whole = f"replace({label}, regexp('{ends}', 'su'), '$1…$2')"
    is_product = f"length({label}) > {length} && indexof({label}, ' × ') > 0"
    return {"labelExpr": f"{is_product} ? {factors} : {whole}", "labelLimit": 0}


def round_step(rough: float) -> float:
    """The nearest of 1, 2 or 5 times a power of ten."""
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough))
    return float(steps[np.abs(np.log(steps / rough)).argmin()])


def are_years(low: float, high: float) -> bool:
    """Whether they may be, so that they read better without a thousands separator."""
    return low >= 1000 and high < 2500


def dashed_rules(channel: str, *positions: float) -> Any:
    rules = inline([{"at": position} for position in positions])
    return rules.mark_rule(strokeDash=[4, 4], color=DARK_GREY).encode(**{channel: "at:Q"})
