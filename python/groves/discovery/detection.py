"""Sets up a test of interactions, and runs it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from groves import arguments
from groves.discovery.additive import Additive
from groves.discovery.crossfit import CrossFit, FeatureSet, Rival
from groves.discovery.paired import PairedTest
from groves.discovery.published import PublishedTest
from groves.discovery.subject import Subject, branch
from groves.discovery.terms import Start
from groves.discovery.tuning import choose_recipe, enough_folds
from groves.discovery.twins import spare_twins
from groves.trees.engine import Recipe
from groves.trees.settings import MAX_TREES
from groves.trees.training import Run

MAX_FEATURES, MAX_ORDER = 100, 10


@dataclass(frozen=True)
class Options:
    max_order: int = 3
    level: float = 0.05
    test: str = "paired"
    max_sets: int = 60
    n_trees: int | None = None
    leaf_fraction: float | None = None

    def __post_init__(self) -> None:
        arguments.whole_number("max_order", self.max_order, 2, MAX_ORDER)
        arguments.level(self.level)
        arguments.choice("test", self.test, ("paired", "published"))
        arguments.whole_number("max_sets", self.max_sets, 1, math.comb(MAX_FEATURES, 3))
        if self.n_trees is not None:
            arguments.whole_number("n_trees", self.n_trees, 2, MAX_TREES)
        if self.leaf_fraction is not None:
            arguments.number("leaf_fraction", self.leaf_fraction, 0, 1)


def read_sets(sets: Any, subject: Subject, argument: str) -> list[FeatureSet]:
    def is_set(members: Collection[str]) -> bool:
        return arguments.is_list(members) and 2 <= len(members) <= MAX_ORDER

    if not arguments.is_list(sets) or not all(map(is_set, sets)):
        raise ValueError(
            f"{argument} must be a list of sets of 2 to {MAX_ORDER} columns, such as "
            f"[('a', 'b')]; got {sets!r}."
        )
    return sorted({tuple(subject.positions(list(members), argument)) for members in sets})


@dataclass(frozen=True)
class Setup:
    test: PairedTest | PublishedTest
    recipe: Recipe
    # The features that trees split on, and the stand-in of each near copy that they do not.
    subject: Subject
    stand_ins: dict[str, str]


def prepare(
    subject: Subject, splittable: Subject, options: Options, run: Run, wanted: Collection[str]
) -> Setup:
    """Trees split on some of the features. In the paired test, all of them act additively.

    The `wanted` ones are never given up for a near copy.
    """
    sizes = (options.n_trees, options.leaf_fraction)
    tuning, testing, seed = branch(run, 0), branch(run, 1), branch(run, 2).seed
    if options.test == "published":
        recipe = choose_recipe(splittable.rows, tuning, "layered", *sizes)
        test = PublishedTest(splittable.rows, subject.deal(seed)[0], recipe, testing)
        return Setup(test, recipe, splittable, {})
    subject, dealt = subject.deal_enough(seed)
    splittable = subject.select(subject.positions(splittable.names, "features"))

    def paired_test(splittable: Subject) -> PairedTest:
        rows, start = splittable.rows, Start.of(additive, splittable, testing.seed)
        recipe = choose_recipe(replace(rows, offsets=start.model.fitted()), tuning, "auto", *sizes)
        folds = enough_folds(dealt, recipe)
        full = Rival(rows.table, start.model.offsets(folds))
        return PairedTest(CrossFit(rows, folds, recipe, testing), full, start)

    additive = Additive.fit(subject)
    paired = paired_test(splittable)
    if stand_ins := spare_twins(splittable, paired, wanted):
        left = [name for name in splittable.names if name not in stand_ins]
        splittable = splittable.select(splittable.positions(left, "features"))
        paired = paired_test(splittable)
    return Setup(paired, paired.crossfit.recipe, splittable, stand_ins)
