import datetime
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import vl_convert
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import groves
from groves.report.altair import alt
from groves.report.causal import forest_chart, love_chart
from groves.report.discovery import bar_chart, trace_chart
from groves.report.modifiers import curves_chart
from groves.report.style import drawable
from groves.report.svg import inline_svg
from groves.report.ticks import chance_ticks


def texts(svg):
    return [
        "".join(one.itertext())
        for one in ElementTree.fromstring(svg).iter()
        if one.tag.endswith("text")
    ]


def curve(values, name="x", **fields):
    figures = {"effect": 1.0, "low": 0.0, "high": 2.0, "density": 0.1, "has_data": True}
    table = pl.DataFrame({"value": values} | figures)
    return groves.FeatureEffect(**{"features": (name,), "scale": "y", "table": table} | fields)


def every_chart(name, label):
    row = dict.fromkeys(("estimate", "std_error", "conf_low", "conf_high", "before", "after"), 1.0)
    row |= dict.fromkeys(("feature", "term", "group"), label) | {"n_rows": 1}
    table, levels = pl.DataFrame(row), [label, "other"]
    cells = curve(sorted(levels * 2)).table.with_columns(second_value=pl.Series(levels * 2))
    trials = {"error": [1.0], "n_left": [1], "features": [[label]], "removed": [False]}
    return alt.vconcat(
        curve(levels, name, scale=name).plot(),
        groves.FeatureEffect(features=(name, name), scale=name, table=cells).plot(),
        forest_chart(table, [label], name, name),
        bar_chart(table, "estimate", "axis", name),
        love_chart(table, 1),
        curves_chart({name: table}, 1.0, name),
        trace_chart(pl.DataFrame(trials), "axis"),
    ).resolve_scale(color="independent", shape="independent")


@pytest.mark.parametrize(
    ("name", "label"),
    [("""a.b[0]'"<&$1\\""", """datum.label"'</script>\\"""), ("if", "constructor")],
)
def test_names_and_labels_stay_text(name, label):
    """In the charts themselves, as a notebook draws them."""
    svg = vl_convert.vegalite_to_svg(every_chart(name, label).to_dict(validate=False))
    shown = [text.removesuffix("\u200b") for text in texts(svg)]
    assert shown.count(name) >= 8
    assert shown.count(label) >= 7


@given(st.text(st.characters(exclude_categories=()) | st.sampled_from("<>&\"'\\.[]"), max_size=30))
def test_any_text_can_be_held_in_svg(text):
    element = ElementTree.Element("text")
    element.text = safe = drawable(text)
    assert (
        ElementTree.fromstring(ElementTree.tostring(element)).text or ""
    ).split() == safe.split()
    assert safe.removesuffix("\u200b") == text or not text.isprintable()


def test_long_labels_keep_both_ends_and_control_characters_are_replaced():
    shown = texts(inline_svg(every_chart("a\x01b", "\u2028" + "😀" * 90 + "1"), "chart"))
    assert {"\ufffd" + "😀" * 13 + "…" + "😀" * 13 + "1", "a\ufffdb"} <= set(shown)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([*np.linspace(0, 2e6, 9), None], {"500,000", "1,500,000", "missing"}),
        (np.arange(1990.0, 2016), {"1990", "2000"}),
        (1e9 + np.arange(11) / 10, {"1,000,000,000.2"}),
        (np.arange(11) * 1e-9, {"0", "2e-09"}),
        ([datetime.datetime(2020 + n, 1, 1, 5) for n in range(9)], {"2020-01-01", "2028-01-01"}),
        ([datetime.time(n) for n in range(9)], {"02:00:00"}),
        ([1000.01, 1000.02], {"1000.01", "1000.02"}),
        ([-np.inf, 0.0, np.inf], {"-inf", "inf"}),
    ],
)
def test_axes_are_in_the_user_s_units(values, labels):
    assert labels <= set(texts(inline_svg(curve(values).plot(), "chart")))


def test_tiny_effects_years_and_days_are_short_on_an_axis():
    sizes = {name: [1e-11, 2e-11, 4e-11] for name in ("estimate", "conf_low", "conf_high")}
    table = pl.DataFrame(sizes | {"group": "2021-01-01 00:00:00 to 2021-04-23 00:00:00"})
    years = table.with_columns(value=pl.Series([1990, 2000, 2010]))
    shown = texts(inline_svg(curves_chart({"day": table, "year": years}, 2e-11, "title"), "chart"))
    assert {"2e-11", "2000", "2021-01-01 to 2021-04-23"} <= set(shown)


@given(st.floats(-9, 9), st.floats(0.01, 6))
def test_chance_ticks_are_round_and_spread_out(low, span):
    places = np.array(chance_ticks(low, low + span)["values"])
    assert low <= places[0] < places[-1] <= low + span
    assert places[-1] - places[0] > span / 2
    rarer = expit(-np.abs(places))
    assert rarer == pytest.approx([float(f"{chance:.4g}") for chance in rarer], rel=1e-9)


def test_a_report_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for n_rows in (1000, 50_000):
        data, path = groves.datasets.confounded(n_rows, random_state=0), tmp_path / "report.html"
        groves.propensity_weighting(data, outcome="outcome", treatment="treatment").to_html(path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.2 * sizes[0] < 100_000
