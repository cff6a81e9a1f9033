"""The plain-text and notebook forms of results."""

import html
import math
from collections.abc import Mapping


def aligned(title: str, lines: Mapping[str, str]) -> str:
    width = max(map(len, lines))
    return "\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in lines.items())])


def html_table(title: str, lines: Mapping[str, str]) -> str:
    rows = "".join(
        f"<tr><th>{html.escape(name)}</th><td>{html.escape(text)}</td></tr>"
        for name, text in lines.items()
    )
    return f"<table><caption>{html.escape(title)}</caption>{rows}</table>"


def p_text(p_value: float) -> str:
    return f"{p_value:.2g}" if p_value > 1e-300 else "below 1e-300"


def quantity(value: float, precision: float) -> str:
    """`value` to the decimal place of the third digit of `precision`."""
    if not 1e-5 <= precision < 1e12:
        return f"{value:.4g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(precision)))}f}"
