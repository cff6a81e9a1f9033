import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from groves.data.ranks import centred_ranks
from groves.data.strata import cut_ranges, stratify

_VALUES = st.lists(st.sampled_from([np.nan, -np.inf, np.inf, *range(9)]), min_size=1, max_size=40)


@given(_VALUES)
def test_a_rank_is_half_the_weight_below_less_that_above(listed):
    values, weights = np.array([listed, listed[::-1]], float), np.linspace(1, 2, len(listed))
    own, others = values[:, :, None], values[:, None]
    expected = ((others < own) @ weights - (others > own) @ weights) / 2
    assert_allclose(centred_ranks(values, weights), expected, atol=1e-12)


@given(_VALUES, st.integers(1, 6))
def test_variables_are_cut_together_as_they_are_alone(listed, n_ranges):
    values = np.array([listed, range(len(listed)), listed[::-1]], float)
    alone = [stratify(one, "x", n_ranges).codes for one in values]
    assert_array_equal(cut_ranges(values, n_ranges), alone)


def test_a_cut_moves_to_the_nearest_change_of_value():
    values = np.array([[np.nan, 0, 0, 0, 0, 0, 1, 2, 3, 3, 3, 3, 4]])
    assert cut_ranges(values, 3).tolist() == [[3, 0, 0, 0, 0, 0, 1, 1, 2, 2, 2, 2, 2]]
