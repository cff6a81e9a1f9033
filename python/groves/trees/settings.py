"""An estimator's parameters, checked once."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from groves import arguments
from groves.arguments import is_list
from groves.data.columns import require_columns
from groves.trees.engine import Recipe

TRAINING_MODES = ("auto", "classical", "layered", "dynamic", "randomized")
MAX_TREES = 10_000
MIN_BAGS, MAX_BAGS = 4, 100_000

_FEATURE_RULES: dict[str, Callable[[int], float]] = {"sqrt": math.sqrt, "log2": math.log2}


@dataclass(frozen=True, kw_only=True)
class Effort:
    # The share of the error that may be given up to fewer bags, and to each halving of their size.
    tolerance: float
    # Bags cost time in proportion to the rows, so their cap is this many rows, within `bag_caps`.
    bagged_rows: int
    bag_caps: tuple[int, int]
    # Large groves are bagged less, to keep the model near this size and quick to predict with.
    max_bytes: int
    max_pilots: int
    # The search holds out folds until they have this many rows.
    held_out_rows: int
    max_trees: int
    sweeps_per_layer: int
    # How often the search may move on to a setting beside its best.
    max_moves: int

    def max_bags(self, n_rows: int, grove_bytes: int = 1) -> int:
        """In fours."""
        low, high = self.bag_caps
        by_time = min(max(self.bagged_rows // n_rows, low), high)
        return max(min(by_time, self.max_bytes // grove_bytes) // 4 * 4, MIN_BAGS)

    def n_pilots(self, n_rows: int) -> int:
        """A sixth of the budget for bags, in twos."""
        return min(max(self.bagged_rows // n_rows // 12 * 2, 2), self.max_pilots)


EFFORTS = {
    "fast": Effort(
        tolerance=0.005,
        bagged_rows=200_000,
        bag_caps=(8, 32),
        max_bytes=2_000_000,
        max_pilots=12,
        held_out_rows=1_500,
        max_trees=16,
        sweeps_per_layer=1,
        max_moves=0,
    ),
    "balanced": Effort(
        tolerance=0.003,
        bagged_rows=500_000,
        bag_caps=(16, 96),
        max_bytes=6_000_000,
        max_pilots=30,
        held_out_rows=4_000,
        max_trees=64,
        sweeps_per_layer=2,
        max_moves=1,
    ),
    "best": Effort(
        tolerance=0.001,
        bagged_rows=1_600_000,
        bag_caps=(32, 256),
        max_bytes=50_000_000,
        max_pilots=50,
        held_out_rows=16_000,
        max_trees=128,
        sweeps_per_layer=2,
        max_moves=3,
    ),
}


@dataclass(frozen=True)
class Settings:
    """None stands for "auto"; a tuple holds the values to choose among."""

    training: str = "auto"
    tree_counts: tuple[int, ...] | None = None
    leaf_fractions: tuple[float, ...] | None = None
    shrinkages: tuple[float, ...] | None = None
    feature_counts: tuple[int, ...] | None = None
    max_scores: tuple[float, ...] | None = None
    n_bags: int | None = None
    effort: Effort = EFFORTS["balanced"]
    forbidden: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def parse(cls, parameters: Mapping[str, Any], feature_names: Sequence[str]) -> Settings:
        def options(
            name: str, check: Callable[..., float], *limits: float, rules: Collection[str] = ()
        ) -> Any:
            value = parameters.get(name, "auto")
            if name == "max_score" and isinstance(value, float) and value == math.inf:
                return None
            if isinstance(value, str) and value not in rules:
                if value != "auto":
                    words = ", ".join(map(repr, ["auto", *rules]))
                    raise ValueError(f"{name} must be {words} or a number; got {value!r}.")
                return None
            values = value if is_list(value) and len(value) and name != "n_bags" else [value]
            return tuple(sorted({check(name, item, *limits) for item in values}))

        n_bags = options("n_bags", arguments.whole_number, 1, MAX_BAGS)
        return cls(
            training=arguments.choice("training", parameters["training"], TRAINING_MODES),
            tree_counts=options("n_trees", arguments.whole_number, 1, MAX_TREES),
            leaf_fractions=options("leaf_fraction", arguments.number, 0, 1),
            shrinkages=options("shrinkage", arguments.number, 0, 1e9),
            feature_counts=options(
                "max_features", feature_count, len(feature_names), rules=_FEATURE_RULES
            ),
            max_scores=options("max_score", arguments.number, 1e-6, 1e6),
            n_bags=n_bags and n_bags[0],
            effort=EFFORTS[arguments.choice("effort", parameters["effort"], EFFORTS)],
            forbidden=_forbidden_sets(parameters["forbid"], feature_names),
        )

    def conflict_with(
        self, recipe: Recipe, forbidden: tuple[tuple[int, ...], ...], n_features: int
    ) -> str | None:
        """The first parameter that rules out groves made by `recipe`."""
        used = {
            "training": (recipe.mode if recipe.jitter == "none" else "auto", (self.training,)),
            "n_trees": (recipe.tree_counts[-1], self.tree_counts),
            "leaf_fraction": (recipe.leaf_fractions[-1], self.leaf_fractions),
            "shrinkage": (recipe.shrinkage, self.shrinkages),
            "max_features": (recipe.max_features or n_features, self.feature_counts),
            "max_score": (recipe.max_score, self.max_scores),
            "forbid": (forbidden, (self.forbidden,)),
        }
        conflicts = (
            name for name, (value, allowed) in used.items() if allowed and value not in allowed
        )
        return next(conflicts, None)


def feature_count(name: str, value: object, n_features: int) -> int:
    """As in scikit-learn: a whole number counts features, and a float is a share of them."""
    if value is None:
        return n_features
    if isinstance(value, str):
        if value not in _FEATURE_RULES:
            raise ValueError(f"{name} must be 'sqrt', 'log2' or a number; got {value!r}.")
        return max(1, int(_FEATURE_RULES[value](n_features)))
    if isinstance(value, Integral):
        return arguments.whole_number(name, value, 1, n_features)
    if (share := arguments.number(name, value, 0, 1)) == 0:
        raise ValueError(f"{name} must be above 0; got {value!r}.")
    return max(1, int(share * n_features))


def _forbidden_sets(forbid: Any, names: Sequence[str]) -> tuple[tuple[int, ...], ...]:
    if forbid is None:
        return ()
    if not is_list(forbid) or not all(is_list(members) and len(members) for members in forbid):
        raise ValueError(
            f"forbid must be a list of sets of columns, such as [('a', 'b')]; got {forbid!r}."
        )
    positions = {name: position for position, name in enumerate(names)}

    def position(member: object) -> int:
        if not isinstance(member, str):
            return arguments.whole_number("A column position in forbid", member, 0, len(names) - 1)
        if member not in positions:
            require_columns([member], names, "forbid")
        return positions[member]

    sets = set()
    for members in forbid:
        features = tuple(sorted(set(map(position, members))))
        if len(features) < len(members):
            raise ValueError(f"forbid names a column twice in {members!r}.")
        sets.add(features)
    # Small sets come first: their bans often settle the larger ones.
    return tuple(sorted(sets, key=lambda features: (len(features), features)))
