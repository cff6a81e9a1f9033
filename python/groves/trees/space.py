"""The recipes that the search may try: where it starts, and what lies beside each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from groves.trees.engine import Recipe
from groves.trees.grid import leaf_fraction_ladder, tree_count_ladder
from groves.trees.objective import Loss
from groves.trees.settings import Settings

_FIRST_TREE_COUNT, _MIN_TREE_COUNT = 16, 4
_PUBLISHED_MAX_SCORES = (1.0, 2.0, 5.0, 10.0)
_MIN_FEATURE_SHARE = 0.05
_SHRINKAGE_STEP, _SHRINKAGE_RANGE = 4, (0.05, 300)


@dataclass(frozen=True)
class _Habits:
    """Where automatic training starts for a loss, and how shrinkage sets its other choices."""

    shrinkages: tuple[float, ...]
    feature_share: float
    # Data so clean that it wants less shrinkage than this also wants more thresholds.
    fine_below: float
    # Data so noisy that it wants this much also gains from a bootstrap.
    bootstrap_from: float


_HABITS: dict[Loss, _Habits] = {
    "squared": _Habits((4.0, 0.5, 16.0), 1.0, 1.0, 16.0),
    "logistic": _Habits((1.0, 0.25, 4.0), 0.4, 0.5, 16.0),
    "poisson": _Habits((8.0, 1.0, 64.0), 1.0, 2.0, 64.0),
}


@dataclass(frozen=True)
class Space:
    settings: Settings
    loss: Loss
    n_rows: int
    n_features: int
    # What a group shares is noise that only a bootstrap of whole groups averages out.
    has_groups: bool
    # The best recipe on a sample of the rows, which leaves little but the depth to choose.
    settled: Recipe | None = None

    @property
    def is_automatic(self) -> bool:
        return self.settings.training == "auto"

    @property
    def tolerance(self) -> float:
        """For the root of the deviance. Log loss is its square, and moves twice as much."""
        return self.settings.effort.tolerance / (2 if self.loss == "logistic" else 1)

    @property
    def calibrates(self) -> bool:
        """A cap that the user set would not survive rescaling."""
        return self.loss != "squared" and self.is_automatic and self.settings.max_scores is None

    @property
    def leaves_a_choice(self) -> bool:
        """Other automatic settings vary only in a search that these call for."""
        settings = self.settings
        return (
            settings.n_bags is None
            or any(
                len(sizes or ()) != 1 for sizes in (settings.tree_counts, settings.leaf_fractions)
            )
            or len(self.first_recipes()) > 1
        )

    @property
    def may_be_sampled(self) -> bool:
        """Whether there are paths to compare, and no list whose every error the user asked for."""
        settings = self.settings
        given = (
            settings.tree_counts,
            settings.leaf_fractions,
            settings.shrinkages,
            settings.feature_counts,
            settings.max_scores,
        )
        has_list = any(len(values or ()) > 1 for values in given)
        return self.is_automatic and settings.shrinkages is None and not has_list

    def first_recipes(self) -> list[Recipe]:
        """The paths that the search walks first; each leads to the deepest layer allowed."""
        if self.settled:
            return list(self._after_sample(self.settled))
        return list(self._first_automatic() if self.is_automatic else self._published())

    def neighbours(self, recipe: Recipe) -> Iterator[Recipe]:
        """Paths that differ in one automatic setting, and end about where they could be best."""
        settings, depth = self.settings, len(recipe.leaf_fractions)
        is_grid = settings.tree_counts and settings.leaf_fractions and settings.shrinkages
        if is_grid or self.settled or not self.is_automatic:
            return
        deeper = replace(recipe, leaf_fractions=self._layers[: depth + 1])
        if settings.tree_counts is None:
            (n_trees,) = recipe.tree_counts
            if n_trees * 2 <= settings.effort.max_trees:
                yield replace(recipe, tree_counts=(n_trees * 2,))
            if n_trees // 2 >= _MIN_TREE_COUNT:
                yield replace(deeper, tree_counts=(n_trees // 2,))
        if settings.feature_counts is None:
            count = recipe.max_features or self.n_features
            if count < self.n_features:
                yield replace(deeper, max_features=self._draws(count * 2.5))
            if count * 0.4 >= max(1.5, _MIN_FEATURE_SHARE * self.n_features):
                yield replace(deeper, max_features=self._draws(count * 0.4))
        if settings.shrinkages is None:
            first = _HABITS[self.loss].shrinkages
            low, high = _SHRINKAGE_RANGE
            if low * _SHRINKAGE_STEP <= recipe.shrinkage <= min(first):
                yield self._with_shrinkage(recipe, recipe.shrinkage / _SHRINKAGE_STEP)
            if max(first) <= recipe.shrinkage <= high / _SHRINKAGE_STEP:
                yield self._with_shrinkage(deeper, recipe.shrinkage * _SHRINKAGE_STEP)

    @property
    def _layers(self) -> tuple[float, ...]:
        return leaf_fraction_ladder(self.n_rows, self.settings.leaf_fractions)

    def _draws(self, count: float) -> int | None:
        return None if round(count) >= self.n_features else max(1, round(count))

    def _with_shrinkage(self, recipe: Recipe, shrinkage: float) -> Recipe:
        habits = _HABITS[self.loss]
        return replace(
            recipe,
            shrinkage=shrinkage,
            jitter="fine" if shrinkage < habits.fine_below else "coarse",
            bootstrap=self.has_groups or shrinkage >= habits.bootstrap_from,
        )

    def _after_sample(self, best: Recipe) -> Iterator[Recipe]:
        """A bootstrap that pays on a sample may not on all rows, which hold more evidence."""
        best = replace(best, leaf_fractions=self._layers)
        yield best
        if best.bootstrap and not self.has_groups:
            yield self._with_shrinkage(best, best.shrinkage / _SHRINKAGE_STEP)

    def _first_automatic(self) -> Iterator[Recipe]:
        settings, habits = self.settings, _HABITS[self.loss]
        # On wide tables, looking at every feature mostly finds chance splits, and slowly.
        most_features = 10 * math.sqrt(self.n_features)
        for shrinkage, n_trees, n_drawn, max_score in product(
            settings.shrinkages or habits.shrinkages,
            settings.tree_counts or (_FIRST_TREE_COUNT,),
            settings.feature_counts
            or (max(2, min(habits.feature_share * self.n_features, most_features)),),
            settings.max_scores or (None,),
        ):
            recipe = Recipe(
                mode="layered",
                leaf_fractions=self._layers,
                tree_counts=(n_trees,),
                max_sweeps=settings.effort.sweeps_per_layer,
                max_features=self._draws(n_drawn),
                max_score=max_score,
                newton=self.loss != "squared",
            )
            yield self._with_shrinkage(recipe, shrinkage)

    def _published(self) -> Iterator[Recipe]:
        settings, layers = self.settings, self._layers
        counts = settings.tree_counts or tree_count_ladder([settings.effort.max_trees // 4])
        if settings.training in ("dynamic", "randomized"):
            counts = tree_count_ladder(counts)
        if settings.training == "classical" and settings.leaf_fractions:
            layers = settings.leaf_fractions[::-1]
        for shrinkage, n_drawn, max_score in product(
            settings.shrinkages or (0.0,),
            settings.feature_counts or (self.n_features,),
            settings.max_scores or (_PUBLISHED_MAX_SCORES if self.loss == "logistic" else (None,)),
        ):
            yield Recipe(
                mode=settings.training,
                leaf_fractions=layers,
                tree_counts=counts,
                shrinkage=shrinkage,
                max_features=self._draws(n_drawn),
                max_score=max_score,
                newton=self.loss == "poisson",
            )
