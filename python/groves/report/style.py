"""What charts have in common."""

from typing import Any

from groves.report.altair import alt

WIDTH = 480
GREY, BLUE, ORANGE = "#9a9a9a", "#1f66a8", "#d9730d"


def inline(rows: list[dict[str, Any]]) -> Any:
    return alt.Chart(alt.InlineData(values=rows))
