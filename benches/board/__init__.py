"""Every public call on every shape of table, beside a peer. Needs Linux."""

from argparse import Namespace

from benches.board.calls import CALLS
from benches.board.commands import time_commands
from benches.board.tables import GROWTHS, SHAPES
from benches.board.trial import Outcome, measure
from benches.common import header, row

# A peer is stopped once it has taken this many times as long, but no sooner than the second.
_PATIENCE, _LEAST_WAIT = 2.0, 1.0
_FOR_GROWTH_ONLY = "longest"
# Reading a container is the same for every call, so these stand for the rest.
_CONTAINERS, _CONTAINED = ("pandas", "lazy"), ("AdditiveGrovesRegressor", "predict", "double_ml")
# CatBoost takes many minutes to fit the model that these would start from.
_WIDE, _NEED_MODELS = ("wide", "widest"), ("predict", "explain", "load", "feature_effect")


def run(options: Namespace) -> None:
    """`--cases` may name calls, shapes and `commands`."""
    cases = options.cases or [*CALLS, "commands"]
    shapes = [shape for shape in SHAPES if shape in cases] or list(SHAPES)
    if calls := [call for call in CALLS if call in cases]:
        header("Call", "Peer", *shapes, "Growth", "Peak, MB", "Python")
    for call in calls:
        own = [one for one in shapes if _applies(call, one)]
        ours = {one: measure(call, "ours", one, options.threads, options.limit) for one in own}
        cells = [
            _cell(call, one, ours[one], options.threads) if one in own else "" for one in shapes
        ]
        row(f"`{call}`", CALLS[call].peer, *cells, *_summary(ours))
    if "commands" in cases:
        print()
        time_commands(options.threads)


def _applies(call: str, shape: str) -> bool:
    if shape in _CONTAINERS:
        return call in _CONTAINED
    return shape not in _WIDE or call not in _NEED_MODELS


def _cell(call: str, shape: str, ours: Outcome, n_threads: int) -> str:
    if ours.status != "done":
        return f"> {ours.seconds:.0f}" if ours.status == "stopped" else ours.status
    seconds = f"{float(f'{ours.seconds:.2g}'):g}"
    if CALLS[call].theirs is None or shape == _FOR_GROWTH_ONLY:
        return seconds
    theirs = measure(call, "theirs", shape, n_threads, max(_PATIENCE * ours.seconds, _LEAST_WAIT))
    if theirs.status in ("refused", "failed"):
        return seconds
    ratio = theirs.seconds / ours.seconds
    text = f"{'>' * (theirs.status == 'stopped')}{float(f'{ratio:.2g}'):g}×"
    return f"{seconds} ({text})" if ratio >= 2 else f"{seconds} (**{text}**)"


def _summary(ours: dict[str, Outcome]) -> tuple[str, float, str]:
    """The growth in time with ten times the columns and the rows; and the worst of the rest."""
    done = {shape: outcome for shape, outcome in ours.items() if outcome.status == "done"}
    growths = [
        f"{done[large].seconds / done[small].seconds:.1f}" if {small, large} <= set(done) else "-"
        for small, large in GROWTHS
    ]
    shares = [outcome.python_share for outcome in done.values() if outcome.seconds > 1]
    megabytes = max((outcome.megabytes for outcome in done.values()), default=0.0)
    return ", ".join(growths), megabytes, f"{max(shares):.0%}" if shares else ""
