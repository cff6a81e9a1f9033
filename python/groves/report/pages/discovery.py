"""The reports of discovery and of its steps."""

from dataclasses import replace
from typing import TYPE_CHECKING

from groves.data.columns import listing
from groves.discovery.display import Readable
from groves.discovery.scales import ERROR_NAMES
from groves.report.page import Figure, Page, Table
from groves.report.pages.curves import CURVE_ASSUMPTION, NOT_CAUSAL, curve_figure

if TYPE_CHECKING:
    from groves import Discovery, Interactions, Ranking, Selection, WhiteBox

_HEADERS = {"std_error": "Standard error", "p_value": "Adjusted p-value"}
_N_SPELLED_OUT = 5
_SHARED = (
    NOT_CAUSAL,
    "Rows are independent of each other, or else the groups that were named for them are.",
    "No feature gives the target away, as one recorded afterwards may.",
)
_STAND_INS = "Of features that carry the same information, one may stand in for the others."


def _tables(result: Readable) -> list[Table]:
    return [
        Table(
            one.title,
            [_HEADERS.get(name, name.replace("_", " ").capitalize()) for name in one.table.columns],
            one._cells(),
            one._all_notes(),
        )
        for one in result._summaries()
    ]


def ranking_page(ranking: Ranking) -> Page:
    caption = "How much the trees use each feature. A black line is its margin of error."
    return Page(
        title=f"What predicts {ranking.target!r}",
        finding=[
            f"The features most used to predict {ranking.target!r} are, in order, "
            f"{listing(ranking.features[:_N_SPELLED_OUT])}.",
            "A ranking has a first place even if no feature predicts anything.",
        ],
        results=_tables(ranking),
        assumptions=[*_SHARED, _STAND_INS],
        figures=[Figure(ranking.plot(), caption)],
    )


def selection_page(selection: Selection) -> Page:
    ranked, kept, n_all = (
        ranking_page(selection.ranking),
        selection.features,
        selection.table.height,
    )
    answer = f"None of the {n_all:,} features clearly helps to predict {selection.target!r}."
    if kept:
        answer = (
            f"Predicting {selection.target!r} takes {len(kept)} of the {n_all:,} features. From "
            f"the most missed to the least: {listing(kept)}."
        )
    caption = (
        "Each row tries leaving out some features. After a blue dot they stayed out. After an "
        "orange one they were put back, because the error on unseen rows rose too much."
    )
    return replace(
        ranked,
        finding=[answer],
        results=_tables(selection),
        figures=[*ranked.figures, Figure(selection.plot(), caption)],
        diagnostics=ranked.results,
    )


def interactions_page(tests: Interactions) -> Page:
    found, n_tested = tests.significant, tests.table.height
    if not n_tested:
        paragraphs = ["There was no set of features to test for an interaction."]
    elif not found:
        paragraphs = [
            "No interaction was found: the features' separate effects, added up, predict about as "
            f"well. Sets tested: {n_tested:,}. A weak interaction can go unseen."
        ]
    else:
        paragraphs = [
            "Some features interact: what one of them means for the prediction depends on another. "
            f"Sets tested: {n_tested:,}. Found to interact: {len(found):,}.",
            *(
                f"How {first!r} relates to {tests.target!r} depends on "
                f"{' and '.join(map(repr, others))}{' together' * (len(others) > 1)}."
                for first, *others in found[:_N_SPELLED_OUT]
            ),
        ]
    guarantee = "The published 3σ rule does not bound the chance of a false interaction."
    if tests.test == "paired":
        guarantee = (
            "The test aims to keep the chance of any false interaction below "
            f"{100 * tests.level:g}%."
        )
    caption = (
        "How much worse unseen rows are predicted when the features of a set may not act together. "
        "A black line is its margin of error."
    )
    return Page(
        title=f"Which features of {tests.target!r} interact",
        finding=paragraphs,
        results=_tables(tests) if n_tested else [],
        assumptions=[
            *_SHARED,
            f"An interaction means that effects do not add up in {tests.scale}. On another scale "
            "they might.",
            guarantee,
        ],
        figures=[Figure(tests.plot(), caption)] if n_tested else [],
    )


def discovery_page(found: Discovery) -> Page:
    selected, tested = selection_page(found.selection), interactions_page(found.interactions)
    ranking, *trace = selected.figures
    curves = [curve_figure(one, found.selection.loss) for one in found.effects.values()]
    return Page(
        title=f"What predicts {found.selection.target!r}, and what interacts",
        finding=[*selected.finding, *tested.finding],
        results=[*selected.results, *tested.results],
        assumptions=[*tested.assumptions, _STAND_INS, CURVE_ASSUMPTION],
        figures=[ranking, *tested.figures, *curves, *trace],
        diagnostics=selected.diagnostics,
    )


def white_box_page(box: WhiteBox) -> Page:
    *terms, scores = _tables(box)
    errors = "; ".join(f"{name}, {error}" for name, error, *_ in scores.rows)
    products = ", ".join(" × ".join(members) for members in box.interactions)
    return Page(
        title=box._title,
        finding=[
            f"A formula predicts {box.target!r} from {listing(box.features)}"
            + (f", with the products {products}." if products else "."),
            f"The errors on unseen rows, in {ERROR_NAMES[box.loss]}, are: {errors}. The closer the "
            "formula comes to groves, the less it leaves out.",
        ],
        results=terms,
        assumptions=[
            *_SHARED,
            "Each term acts in a straight line. The coefficients are shrunk towards zero to "
            "predict better, so they understate the slopes.",
        ],
        figures=[Figure(box.plot(), "The error on unseen rows. Shorter is better.")],
        diagnostics=[scores],
    )
