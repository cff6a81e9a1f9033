"""Adds products of features' factors to the additive start, by forward selection.

A greedy tree finds a set without effects of its own only by chance. And sets with a feature in
common share splits: forbidding their other features together would end that, and the cost would
pass for an interaction. Products leave the trees neither job.

The choice sees every row. A product that chance lets in has half its z in held-out loss, which is
far below what the test asks for.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from groves.blas import one_thread
from groves.data.vectors import Floats
from groves.discovery.additive import Additive
from groves.discovery.crossfit import FeatureSet
from groves.discovery.factors import Factors
from groves.discovery.grouping import product_z, variances
from groves.discovery.subject import Subject

# The numbers of its factors, in order. No two have a feature in common.
type Term = tuple[int, ...]

# The chance that noise alone lets any product in.
_LEVEL, _HELD_LEVEL = 0.1, 0.5
_MAX_TERMS, _ROWS_PER_TERM = 300, 10
# On a long table, memory limits the products to this many cells, but to no fewer than the second.
_MAX_CELLS, _MIN_TERMS = 60_000_000, 100
_MAX_ROUNDS = 16
# Products that a round examines. Where features depend on each other, the screen underrates the
# best, so there are more. Their columns have at most a third of `_MAX_CELLS`.
_BATCH, _WIDE_BATCH, _MIN_BATCH = 96, 400, 32
# A round ends at this share of its best gain, so that a strong product is fitted, and its
# relatives are offered, before its proxies are judged.
_ROUND_SHARE = 0.02
# With up to this many features, a product of three needs no product of two to lead to it.
_FEW_FEATURES = 20
_SCREENED_ROWS = 30_000
# The target has unit variance and single precision, so a smaller gain for each row is rounding.
_LEAST_GAIN = 1e-9
# A product needs this share of its variance to be new. A higher bar would keep out the last
# refinements of a strong product, and leave them to those with a correlate in them.
_LEAST_NOVELTY = 1e-6
_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True)
class Start:
    """Additive effects and products. All groves of a comparison add to one of these."""

    model: Additive
    factors: Factors
    # The rows on which products are screened.
    sample: NDArray[np.intp]
    terms: Sequence[Term] = ()
    forbidden: tuple[FeatureSet, ...] = ()

    @classmethod
    def of(cls, additive: Additive, subject: Subject, seed: int) -> Start:
        """Its products are of the subject's features."""
        n_rows = min(subject.n_rows, _SCREENED_ROWS)
        sample = np.sort(np.random.default_rng(seed).choice(subject.n_rows, n_rows, replace=False))
        with one_thread():
            return cls(additive, Factors.of(subject, seed), sample).extended()

    def holds(self, members: FeatureSet) -> bool:
        return any(self._joins(term, members) for term in self.terms)

    def weight(self, members: FeatureSet) -> float:
        """The variance of the products that join the set."""
        used = np.array([self._joins(term, members) for term in self.terms])
        return float(self.model.product_scores(used).var()) if used.any() else 0.0

    def without(self, members: FeatureSet) -> Start:
        """Other products are free to take over from those that join the set."""
        start = replace(self, forbidden=(*self.forbidden, members))
        terms = [term for term in self.terms if not self._joins(term, members)]
        return start._refitted(terms).extended() if len(terms) < len(self.terms) else start

    def extended(self) -> Start:
        n_rows, start = len(self.model.rows.target), self
        most = min(_MAX_TERMS, n_rows // _ROWS_PER_TERM, max(_MAX_CELLS // n_rows, _MIN_TERMS))
        with one_thread():
            for _ in range(_MAX_ROUNDS):
                room = most - len(start.terms)
                if not room or not (new := start._choose(*start._screen())[:room]):
                    break
                start = start._refitted([*start.terms, *new])
        return start

    def _joins(self, term: Term, members: FeatureSet) -> bool:
        """A difference stands for either of its two features, and never for both."""
        touching = sum(any(one in members for one in self.factors.features[at]) for at in term)
        return touching == len(members)

    def _refitted(self, terms: Sequence[Term]) -> Start:
        columns = _products(self.factors.values, terms).T.astype(np.float64)
        return replace(self, model=self.model.with_products(terms, columns), terms=terms)

    def _parents(self) -> list[Term]:
        """What a new product may extend by one factor.

        A factor alone is offered too. Centring a strong product leaves a trace of each factor,
        which the splines may be too stiff for, and which another product would otherwise take up.
        """
        parents: set[Term] = {(), *((one,) for one in range(len(self.factors.features)))}
        for term in self.terms:
            parents |= {term, *combinations(term, len(term) - 1)}
        if len(self.factors.leading) <= _FEW_FEATURES:
            parents |= set(combinations(self.factors.leading, 2))
        return sorted(parents)

    def _levels(self, parents: Sequence[Term]) -> Floats:
        """By parent and factor: the p-value that lets their product in.

        Each order has half the level of the one before, shared among its sets. A set that has a
        product already has passed that hurdle. Either way, its level is shared among its factors.
        """
        features, shares = self.factors.features, self.factors.shares
        orders = np.array([len(parent) + 1 for parent in parents])
        n_sets = np.maximum(special.comb(len(self.factors.leading), orders), 1)
        levels = np.repeat((_LEVEL * 2.0 ** (1 - orders) / n_sets)[:, None], len(shares), axis=1)
        held = {frozenset(features[at] for at in term) for term in self.terms}
        for row, parent in zip(levels, parents, strict=True):
            own = frozenset(features[at] for at in parent)
            completing = {
                one
                for members in held
                if own < members
                for one in members - own
                if len(members) == len(own) + 1
            }
            row[[one in completing for one in features]] = _HELD_LEVEL
        own_shares = [shares[list(parent)].prod() for parent in parents]
        return np.asarray(levels * np.outer(own_shares, shares))

    def _screen(self) -> tuple[list[Term], Floats]:
        """The products that the residuals point to most, and the squared z that each needs."""
        factors, parents = self.factors, self._parents()
        if len(factors.features) < 2:
            return [], np.empty(0)
        needed = special.ndtri(self._levels(parents) / 2) ** 2
        pulls, pair = self.model.pulls(), partial(_products, terms=parents)
        excess = product_z(factors.values, pulls, self.sample, pair) ** 2 - needed
        found: dict[Term, float] = {}
        known, size = set(self.terms), _WIDE_BATCH if factors.are_dependent else _BATCH
        size = min(size, max(_MAX_CELLS // 3 // factors.values.shape[1], _MIN_BATCH))
        for place in np.argsort(-excess, axis=None, kind="stable").tolist():
            parent, factor = divmod(place, len(factors.features))
            term = tuple(sorted((*parents[parent], factor)))
            used = [one for at in term for one in factors.features[at]]
            is_allowed = len(set(used)) == len(used) and term not in known
            if is_allowed and not any(self._joins(term, one) for one in self.forbidden):
                found[term] = needed[parent, factor]
                if len(found) == size:
                    break
        return list(found), np.array(list(found.values()))

    def _choose(self, offered: Sequence[Term], needed: Floats) -> list[Term]:
        """Forward selection by score tests of what each product adds to the model."""
        if not offered:
            return []
        groups, pulls, masses = (
            self.model.rows.groups,
            self.model.pulls(),
            self.model.hessian.masses,
        )
        columns = _products(self.factors.values, offered).T.astype(np.float64, order="C")
        totals = np.einsum("r,rt,rt->t", masses, columns, columns)
        design, (coefficients, gram) = self.model.system.design, self.model.regress(columns)
        scores = pulls @ columns - design.sums(pulls) @ coefficients
        # For a unit of each product: the pooled variance, until a larger robust one is known.
        noise = np.full(len(offered), pulls @ pulls / masses.sum() + _TINY)
        sizes, is_checked = np.diag(gram), np.zeros(len(offered), bool)
        chosen, least = list[Term](), _LEAST_GAIN * len(pulls)
        while True:
            left = np.diag(gram)
            is_new = left > _LEAST_NOVELTY * totals + _TINY
            gains = np.divide(scores**2, left, out=np.zeros(len(left)), where=is_new)
            excess = np.where(gains > least, gains / noise - needed, 0)
            if excess[best := int(np.argmax(excess))] <= 0:
                return chosen
            if not is_checked[best]:
                rest = columns[:, [best]] - design.scores(coefficients[:, [best]])
                noise[best] = max(noise[best], variances(rest, pulls, groups)[0] / sizes[best])
                is_checked[best] = True
                continue
            chosen.append(offered[best])
            least = max(least, _ROUND_SHARE * gains[best])
            along = gram[best] / gram[best, best]
            scores, gram = scores - along * scores[best], gram - np.outer(along, gram[best])


def _products(factors: NDArray[np.float32], terms: Iterable[Term]) -> NDArray[np.float32]:
    """By term and row."""
    terms = list(terms)
    products = np.ones((len(terms), factors.shape[1]), np.float32)
    for product, term in zip(products, terms, strict=True):
        for factor in term:
            product *= factors[factor]
    return products
