"""A chart as an element of a page."""

from typing import Any
from xml.etree import ElementTree

from groves.report.altair import MISSING_EXTRA, alt

try:
    import vl_convert
except ImportError as error:
    raise ImportError(MISSING_EXTRA) from error

# Text is measured in the bundled Liberation Sans, whose widths are Arial's.
_CONFIG = {"font": "Liberation Sans, Arial, Helvetica, sans-serif", "aria": False, "padding": 8}


def inline_svg(chart: Any, name: str) -> str:
    """The `name` keeps its gradients and clips apart from those of the page's other charts."""
    # The user may have enabled a transformer that keeps the data elsewhere.
    with alt.data_transformers.enable("default"):
        specification = chart.to_dict(validate=False) | {"config": _CONFIG}
    drawn = vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])
    root = ElementTree.fromstring(drawn)
    if root.find(".//{*}text") is None:
        # vl-convert only logs some of Vega's errors.
        raise ValueError("A chart of the report could not be drawn.")
    for element in root.iter():
        # HTML implies the namespace.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {
            key: name + value if key == "id" else value.replace("url(#", f"url(#{name}")
            for key, value in element.items()
            if key not in ("class", "role", "pointer-events") and not key.startswith("aria-")
        }
    return ElementTree.tostring(root, encoding="unicode")
