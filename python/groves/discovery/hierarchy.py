"""Which sets are tested, and how their p-values allow for all that could have been."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from groves.data.vectors import Floats
from groves.discovery.crossfit import FeatureSet, Gap
from groves.discovery.paired import PairedTest
from groves.discovery.published import CRITICAL_Z, PublishedTest
from groves.discovery.screening import promise
from groves.progress import progress_bar
from groves.trees.engine import Rows
from groves.trees.training import Run


@dataclass(frozen=True)
class Finding:
    members: FeatureSet
    gap: Gap
    # None under the published rule.
    p_value: float | None
    significant: bool


def holm(p_values: Floats, n_tests: float) -> Floats:
    """Holm's adjustment, as if the rest of `n_tests` had a p-value of 1."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (n_tests - np.arange(len(order))))
    return np.minimum(adjusted, 1)


def extensions(passed: Collection[FeatureSet]) -> list[FeatureSet]:
    """The sets of one more feature, all of whose parts have `passed`."""
    features = sorted({feature for members in passed for feature in members})
    larger = (
        (*members, one) for members in sorted(passed) for one in features if one > members[-1]
    )
    return [one for one in larger if all(part in passed for part in _parts(one))]


def _parts(members: FeatureSet) -> list[FeatureSet]:
    return list(combinations(members, len(members) - 1))


@dataclass
class Hierarchy:
    test: PairedTest | PublishedTest
    rows: Rows
    level: float
    run: Run
    findings: dict[FeatureSet, Finding] = field(default_factory=dict)
    n_screened_out: int = 0

    def test_named(self, sets: Sequence[FeatureSet]) -> None:
        self._judge(sets, len(sets), 1.0, "Testing sets")

    def climb(self, max_order: int, max_sets: int, n_offered: int) -> None:
        """Each order has half the level of the one before.

        Pairs share theirs with all pairs of `n_offered` features, so that no choice among them,
        though made on the same rows, raises the error rate. Larger sets share theirs with all that
        add any feature to a set that passed.
        """
        sets: list[FeatureSet] = list(combinations(range(self.rows.table.n_features), 2))
        orders = range(2, min(max_order, n_offered) + 1)
        n_passed = n_offered
        for order in orders:
            if len(sets) > max_sets:
                self.n_screened_out += len(sets) - max_sets
                sets = self._most_promising(sets)[:max_sets]
            share = 2.0**-order / sum(2.0**-other for other in orders)
            n_tests = float(min(math.comb(n_offered, order), n_passed * (n_offered - order + 1)))
            self._judge(sets, n_tests, share, f"Testing sets of {order}", follows_parts=order > 2)
            passed = {one for one in sets if self.findings[one].significant}
            sets, n_passed = extensions(passed), len(passed)
            if not sets:
                break

    def _most_promising(self, sets: Sequence[FeatureSet]) -> list[FeatureSet]:
        """Those that the start joins come first, but leave a third of the places to the trees."""
        in_trees = promise(self.rows, self.test.unrestricted_groves(), sets, self.run)
        in_start = np.array([self.test.suspicion(members) for members in sets])
        by_start, by_trees = (
            np.argsort(np.argsort(-scores, kind="stable")) for scores in (in_start, in_trees)
        )
        turns = np.minimum(np.where(in_start > 0, by_start, np.inf), 2 * by_trees + 1)
        return [sets[index] for index in np.argsort(turns, kind="stable")]

    def _judge(
        self,
        sets: Sequence[FeatureSet],
        n_tests: float,
        share: float,
        task: str,
        follows_parts: bool = False,
    ) -> None:
        with progress_bar(self.run.progress, task, len(sets), "sets") as report:
            gaps = self.test.gaps(sets, self.level * share / n_tests, report)
        adjusted = np.minimum(holm(np.array([gap.p_value for gap in gaps]), n_tests) / share, 1)
        for members, gap, p_value in zip(sets, gaps, adjusted.tolist(), strict=True):
            if isinstance(self.test, PublishedTest):
                self.findings[members] = Finding(members, gap, None, gap.z > CRITICAL_Z)
                continue
            if follows_parts:
                p_value = max(
                    p_value, *(self.findings[one].p_value or 0 for one in _parts(members))
                )
            self.findings[members] = Finding(members, gap, p_value, p_value <= self.level)
