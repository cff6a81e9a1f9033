"""The published ladders of tree sizes (α) and tree counts (N)."""

from collections.abc import Sequence
from itertools import count, takewhile


def leaf_fraction_ladder(n_rows: int, wanted: Sequence[float] | None) -> tuple[float, ...]:
    """0.5, 0.2, 0.1, 0.05, ... down to the smallest α wanted, with the wanted ones among them.

    With none wanted, the ladder ends at 0: full trees.
    """
    wanted = wanted or (0.0,)
    rungs = (digit / 10**power for power in count(1) for digit in (5, 2, 1))
    floor = max(min(wanted), 1 / n_rows)
    return tuple(sorted({*takewhile(lambda rung: rung > floor, rungs), *wanted}, reverse=True))


def tree_count_ladder(wanted: Sequence[int]) -> tuple[int, ...]:
    """1, 2, 3, 4, 6, 8, 11, 16, ... up to the largest N wanted, with the wanted ones among them."""
    rungs = (round(2 ** (step / 2)) for step in count(1))
    return tuple(sorted({*takewhile(lambda rung: rung < max(wanted), rungs), *wanted}))
