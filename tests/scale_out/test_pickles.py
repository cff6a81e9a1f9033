"""Tables, problems and groves come back as they were, or not at all."""

import pickle
from contextlib import suppress

import numpy as np
import pytest

from groves._core import Grove, Table
from groves.trees.engine import Bag, Rows

N_ROWS = 40
RANDOM = np.random.default_rng(0)
COLUMNS = [
    RANDOM.choice([0, 1, 2, np.nan], N_ROWS),
    RANDOM.integers(0, 9, N_ROWS, np.uint16),
    RANDOM.integers(290, 300, N_ROWS, np.uint16),
]
TABLE, TARGET = Table(N_ROWS, [COLUMNS], 1), RANDOM.normal(size=N_ROWS)
BAG = Bag(mode="layered", leaf_fractions=(0.1,), tree_counts=(2,), seed=0, index=0)


def grow(table):
    return Rows(table, TARGET).problem((), 1).train([BAG], 1)[0][0]


def copy(value):
    return pickle.loads(pickle.dumps(value))


def variants(data):
    """Every truncation, and several wrong values of every byte."""
    for at in range(len(data)):
        yield data[:at]
        for value in (0, 1, 127, 255, data[at] ^ 2):
            yield data[:at] + bytes([value]) + data[at + 1 :]


@pytest.mark.parametrize(
    "derive",
    [
        lambda table: table,
        lambda table: table.select([2, 0]),
        lambda table: table.extended(TARGET),
        # The table in between is gone by the time that these are pickled.
        lambda table: table.select([2, 0]).extended(TARGET),
        lambda table: table.extended(TARGET).select([3, 1]),
    ],
)
def test_a_table_comes_back(derive):
    table = derive(TABLE)
    assert copy(table).n_features == table.n_features
    assert pickle.dumps(grow(copy(table))) == pickle.dumps(grow(table))


def test_a_table_without_rows_comes_back():
    table = copy(TABLE.take(np.empty(0, np.uint32)))
    assert (table.n_rows, table.n_features) == (0, 3)


def test_a_used_problem_and_its_groves_come_back():
    rows = Rows(TABLE, TARGET, RANDOM.random(N_ROWS), RANDOM.normal(size=N_ROWS))
    problem = rows.problem(((0, 1),), 2)
    ((grove,),) = problem.train([BAG], 1)
    ((again,),) = copy(problem).train([BAG], 1)
    first, *others = rows.predict([grove, again, copy(grove)], 1)
    assert first.any()
    assert (others == first).all()


def test_a_bin_beyond_its_feature_is_refused():
    data, _ = TABLE.__reduce__()[1]
    with pytest.raises(ValueError, match="a bin is out of range"):
        Table.from_bytes(data[:-2] + (301).to_bytes(2, "little"), None)
    with pytest.raises(ValueError, match="cannot be decoded"):
        Table.from_bytes(data, TABLE.take(np.zeros(3, np.uint32)))


def test_damaged_bytes_are_refused_or_harmless():
    """A panic is no ValueError."""
    rows, outcomes = Rows(TABLE, TARGET), {"table": [], "grove": []}
    for data in variants(TABLE.__reduce__()[1][0]):
        outcomes["table"].append(False)
        with suppress(ValueError):
            grow(Table.from_bytes(data, None))
            outcomes["table"][-1] = True
    for data in variants(grow(TABLE).__reduce__()[1][0]):
        outcomes["grove"].append(False)
        with suppress(ValueError):
            rows.predict([Grove.from_bytes(data)], 1)
            outcomes["grove"][-1] = True
    assert [set(found) for found in outcomes.values()] == [{False, True}] * 2
