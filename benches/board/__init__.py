"""Every public call on every shape of table, beside a peer. Needs Linux."""

from argparse import Namespace

from benches.board.calls import CALLS, Job
from benches.board.commands import time_commands
from benches.board.tables import GROWTHS, SHAPES
from benches.board.trial import Outcome, measure
from benches.common import header, row

# A peer is stopped once it has taken this many times as long, but no sooner than the second.
_PATIENCE, _LEAST_WAIT = 2.0, 1.0
_FOR_GROWTH_ONLY = ("tall", "longest")
# Reading a container is the same for every call, so these stand for the rest.
_CONTAINERS, _CONTAINED = ("pandas", "lazy"), ("AdditiveGrovesRegressor", "predict", "double_ml")
# CatBoost takes many minutes to fit the model that these would start from.
_WIDE, _NEED_MODELS = ("wide", "widest"), ("predict", "explain", "load", "feature_effect")
_LEAST_GROWTH = 5
_peers: dict[tuple[Job | None, str], Outcome] = {}


def run(options: Namespace) -> None:
    """`--cases` may name calls, shapes and `commands`."""
    cases = options.cases or [*CALLS, "commands"]
    shapes = [shape for shape in SHAPES if shape in cases] or list(SHAPES)
    if calls := [call for call in CALLS if call in cases]:
        header("Call", "Peer", *shapes, "Growth", "Peak, MB", "Python")
    for call in calls:
        ours: dict[str, Outcome] = {}
        for one in shapes:
            if _applies(call, one) and not _is_hopeless(one, ours, options.limit):
                ours[one] = measure(call, "ours", one, options.threads, options.limit)
        cells = [
            _cell(call, one, ours[one], options.threads) if one in ours else "" for one in shapes
        ]
        row(f"`{call}`", CALLS[call].peer, *cells, *_summary(ours))
    if "commands" in cases:
        print()
        time_commands(options.threads)


def _applies(call: str, shape: str) -> bool:
    if shape in _CONTAINERS:
        return call in _CONTAINED
    return shape not in _WIDE or call not in _NEED_MODELS


def _is_hopeless(shape: str, ours: dict[str, Outcome], limit: float) -> bool:
    """Whether a tenth of the table took so long that this one would be stopped."""
    tenths = [ours[small] for small, large in GROWTHS if large == shape and small in ours]
    return any(_LEAST_GROWTH * one.seconds > limit for one in tenths)


def _theirs(call: str, shape: str, n_threads: int, limit: float) -> Outcome:
    """Calls that have the same peer share its measurement, unless it was stopped too soon."""
    known = _peers.get(key := (CALLS[call].theirs, shape))
    if known is None or (known.status == "stopped" and known.seconds < limit):
        known = _peers[key] = measure(call, "theirs", shape, n_threads, limit)
    return known


def _cell(call: str, shape: str, ours: Outcome, n_threads: int) -> str:
    if ours.status != "done":
        return f"> {ours.seconds:.0f}" if ours.status == "stopped" else ours.status
    seconds = f"{float(f'{ours.seconds:.2g}'):g}"
    if CALLS[call].theirs is None or shape in _FOR_GROWTH_ONLY:
        return seconds
    theirs = _theirs(call, shape, n_threads, max(_PATIENCE * ours.seconds, _LEAST_WAIT))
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
