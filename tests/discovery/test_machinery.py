"""The parts of the paired test, against plain counterparts."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, optimize

from groves.data.task import read_task
from groves.discovery.additive import Additive
from groves.discovery.crossfit import CrossFit, Fit, Rival
from groves.discovery.factors import Factors
from groves.discovery.hierarchy import extensions, holm
from groves.discovery.screening import promise
from groves.discovery.splines import make_basis
from groves.discovery.subject import Subject
from groves.discovery.terms import Start
from groves.discovery.tuning import choose_recipe
from groves.trees.training import Run


def read(data, target, features, loss="auto", sample_weight=None, groups=None, offset=None, **_):
    return Subject.of(read_task(data, target, features, loss, sample_weight, groups, offset), 1)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=5), st.integers(0, 2))
def test_holm_is_closed_testing_with_bonferroni(p_values, n_untested):
    every = [*p_values, *[1.0] * n_untested]
    sizes = range(1, len(every) + 1)
    subsets = [part for size in sizes for part in combinations(range(len(every)), size)]
    expected = [
        max(min(1, len(part) * min(every[j] for j in part)) for part in subsets if index in part)
        for index in range(len(p_values))
    ]
    assert_allclose(holm(np.array(p_values), len(every)), expected)


@given(st.integers(2, 3), st.data())
def test_a_set_is_tested_only_if_all_its_parts_passed(order, data):
    passed = data.draw(st.sets(st.sampled_from(list(combinations(range(5), order)))))
    larger = combinations(range(5), order + 1)
    assert extensions(passed) == [one for one in larger if passed >= set(combinations(one, order))]


@given(st.lists(st.floats(), min_size=1, max_size=40))
def test_any_numbers_have_a_basis_whose_rows_sum_to_one(values):
    basis = make_basis(np.array(values), False, 8)
    assert_allclose(basis.matrix.sum(axis=1), 1)
    assert linalg.eigvalsh(basis.penalty.toarray()).min() > 0


def test_the_additive_start_minimises_its_objective_without_the_fold(mixed, roles):
    data = mixed.with_columns(place=(pl.col("site") % 90).cast(pl.String))
    subject = read(data, **roles | {"features": ["b", "kind", "place"]})
    rows, objective, fold = subject.rows, subject.rows.objective, subject.deal(0)[0]
    additive = Additive.fit(subject)
    bases = additive.system.bases
    matrix = np.hstack([np.ones((1200, 1)), *(one.matrix.toarray() for one in bases)])
    blocks = (
        size * one.penalty.toarray() for size, one in zip(additive.smoothing, bases, strict=True)
    )
    penalty, weights = linalg.block_diag(0, *blocks), subject.weights / subject.weights.mean()
    weights[fold] = 0
    starts = rows.scores_without_trees()[0]

    def gradient(point):
        pulls = weights * (objective.means(starts + matrix @ point) - rows.target)
        return matrix.T @ pulls + penalty @ point

    solution = optimize.root(gradient, np.zeros(len(penalty)), method="lm").x
    scores = objective.baselines[0] + additive.offsets([fold])[0]
    # Newton steps stop when they gain a share of 1e-7, whose root bounds the error.
    assert_allclose(scores, starts + matrix @ solution, atol=1e-3)


def test_infinitely_many_bags_are_estimated_by_products_of_different_ones(plain):
    subject, generator = read(plain, "y", None), np.random.default_rng(0)
    crossfit = CrossFit(subject.rows, subject.deal(0)[:1], None, Run(0, 1))
    target = subject.rows.target[crossfit.scored]
    sums = 0.7 * target + 0.3 * generator.normal(size=(5, len(target)))

    def loss(slope, bags=range(5)):
        errors = slope * sums[list(bags)] - target
        return np.mean([a * b for a, b in combinations(errors, 2)])

    best = optimize.minimize_scalar(loss)
    fit = crossfit.assess(Rival(subject.rows.table, [np.zeros(1200)], sums=list(sums)), 5)
    assert fit.mean == pytest.approx(best.fun)
    without_each = [loss(best.x, bags) for bags in combinations(range(5), 4)]
    assert fit.swings.var(ddof=1) / 5 == pytest.approx(4 * np.var(without_each))


@pytest.mark.parametrize("size", [1, 4])
def test_the_standard_error_counts_each_group_once(plain, size):
    rows = replace(read(plain, "y", None).rows, groups=np.arange(1200, dtype=np.uint32) // size)
    crossfit = CrossFit(rows, [np.arange(1200, dtype=np.uint32)], None, Run(0, 1))
    by_group, steady = np.random.default_rng(0).random(1200 // size), np.zeros((3, 1))
    worse = Fit(by_group.repeat(size), steady, by_group.mean())
    gap = crossfit.gap(worse, Fit(np.zeros(1200), steady, 0.0))
    assert gap.std_error == pytest.approx(by_group.std(ddof=1) / np.sqrt(len(by_group)))


def test_tempering_shows_a_gain_that_a_few_rows_dominate_and_invents_none(plain):
    rows, generator = read(plain, "y", None).rows, np.random.default_rng(0)
    crossfit = CrossFit(rows, [np.arange(1200, dtype=np.uint32)], None, Run(0, 1))
    part = np.append(np.full(1196, 0.5), [30] * 4)

    def gap(target):
        losses = [((target - scores) ** 2, scores) for scores in (0 * part, part)]
        fits = (Fit(one, np.zeros((3, 1)), one.mean(), scores=scores) for one, scores in losses)
        return crossfit.tempered_gap(*fits)

    true = gap(part + generator.normal(size=1200))
    assert true.plain_z < 2.5
    assert true.z > 4
    # Halfway between the two models, neither is better in any row.
    idle = [gap(part / 2 + generator.normal(size=1200)).z for _ in range(400)]
    assert (np.mean(idle), np.std(idle)) == pytest.approx((0, 1), abs=0.15)


def test_products_of_residuals_need_no_residuals(mixed, roles):
    additive = Additive.fit(read(mixed, **roles))
    matrix, masses = additive.system.design.splines.toarray(), additive.hessian.masses
    penalty = additive.system.penalty(additive.smoothing).toarray()
    columns = np.column_stack([mixed["a"] * mixed["junk"], mixed["a"] ** 2, mixed["weight"]])
    weighted = matrix.T * masses
    rest = columns - matrix @ np.linalg.solve(weighted @ matrix + penalty, weighted @ columns)
    coefficients, products = additive.regress(columns)
    # The Hessian has a ridge of 1e-10 of its diagonal.
    assert_allclose(columns - matrix @ coefficients, rest, atol=1e-5)
    assert_allclose(products, (rest.T * masses) @ rest, atol=1e-5)


def test_a_hessian_without_rows_is_that_of_the_others(plain):
    subject = read(plain, "y", None)
    hessian, fold = Additive.fit(subject).hessian, subject.deal(0)[0]
    kept = np.delete(hessian.design.splines.toarray(), fold, axis=0)
    assert_allclose(hessian.without(fold).gram, kept.T @ kept, atol=1e-6)


@settings(max_examples=30)
@given(st.lists(st.floats(), min_size=12, max_size=12), st.integers(1, 12))
def test_any_numbers_have_standardised_factors(values, n_distinct):
    x = np.resize(values[:n_distinct], 60)
    data = pl.DataFrame({"x": x, "near": np.nan_to_num(x) / 2, "y": np.arange(60.0)})
    for factor in Factors.of(read(data, "y", None), 0).values:
        assert (factor.mean(), factor.std()) == pytest.approx((0, 1), abs=1e-5)


def test_a_hessian_that_follows_its_products_is_the_one_made_afresh(plain):
    additive = Additive.fit(read(plain, "y", None))
    columns = np.random.default_rng(0).normal(size=(1200, 4))
    model = additive.with_products("abc", columns[:, :3]).with_products(
        "acd", columns[:, [0, 2, 3]]
    )
    matrix = np.hstack([model.system.design.splines.toarray(), columns[:, [0, 2, 3]]])
    gram, penalty = matrix.T @ matrix, model.system.penalty(np.ones(len(model.smoothing)))
    assert_allclose(model.hessian.gram, gram, atol=1e-6)
    assert_allclose(
        model.hessian.without(np.arange(200)).gram, matrix[200:].T @ matrix[200:], atol=1e-6
    )
    freedom = np.diag(np.linalg.solve(gram + penalty.toarray(), gram))
    assert_allclose(model.hessian.solver(penalty).freedom(), freedom, atol=1e-2)


@pytest.mark.parametrize(
    ("n_rows", "n_events", "n_kept"), [(1000, 0, 5), (250_000, 0, 3), (250_000, 900, 5)]
)
def test_a_long_table_trains_on_fewer_rows_and_scores_as_many(n_rows, n_events, n_kept):
    x = np.arange(n_rows, dtype=float)
    subject = read(pl.DataFrame({"x": x, "y": x < n_events if n_events else x}), "y", None)
    part, folds = subject.deal_enough(0)
    assert (part.n_rows, len(folds)) == (n_kept * n_rows // 5, n_kept)
    for own, dealt in zip(folds, subject.deal(0), strict=False):
        assert_allclose(part.encoded(0)[own], dealt)


def test_the_foreseen_gap_is_the_one_that_retraining_finds():
    a, b, c, noise = np.random.default_rng(0).uniform(-1, 1, (4, 4000))
    subject = read(pl.DataFrame({"a": a, "b": b, "c": c, "y": a + a * b + noise / 2}), "y", None)
    run, folds = Run(0, 1), subject.deal(0)
    crossfit = CrossFit(subject.rows, folds, choose_recipe(subject.rows, run), run)
    offsets = Additive.fit(subject).offsets(folds)
    full, restricted = (Rival(subject.rows.table, offsets, one) for one in ((), ((0, 1),)))
    crossfit.grow([full, restricted], 6)
    fit = crossfit.assess(full, 6)
    variances = promise(subject.rows, full.groves, [(0, 1), (0, 2)], run)
    true, idle = (crossfit.foreseen_gap(fit, one) for one in variances)
    found = crossfit.gap(crossfit.assess(restricted, 6), fit)
    assert true.worse - true.better == pytest.approx(found.worse - found.better, rel=0.15)
    assert true.z > found.z
    assert idle.worse - idle.better < (true.worse - true.better) / 100


def test_the_start_finds_a_pure_product_of_three_and_can_do_without_it():
    a, b, c, other, noise = np.random.default_rng(0).uniform(-1, 1, (5, 1000))
    data = pl.DataFrame({"a": a, "b": b, "c": c, "other": other, "y": a * b * c + noise / 10})
    subject = read(data, "y", None)
    start = Start.of(Additive.fit(subject), subject, 0)
    assert start.holds((0, 1, 2))
    assert not start.holds((3,))
    assert not start.without((0, 1)).holds((0, 1))
