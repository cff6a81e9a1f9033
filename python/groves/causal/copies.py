"""Refuses covariates that give the treatment or the outcome away.

Adjusting for one leaves no variation to learn from, and the estimate is then arbitrary.
"""

import numpy as np

from groves.data.columns import Columns
from groves.data.ranks import centred_ranks
from groves.data.schema import Schema
from groves.data.study import Study
from groves.data.terms import Terms
from groves.data.vectors import Floats

# Shares of variance explained. An outcome can honestly be almost a function of one covariate, such
# as its own earlier value, so only an exact copy of it is refused.
_TREATMENT_COPY, _OUTCOME_COPY = 0.999, 1 - 1e-12
# Below this unexplained share, what is left of the treatment is the learner's own error.
_MIN_UNEXPLAINED = 0.01
_N_GROUPS = 64
# A copy explains more of the treatment than this even if many of its values are missing.
_SUSPECT = 0.3
# Rows on which a copy of the outcome must rise and fall with it.
_N_SAMPLED = 32
_N_RANKED = 512
_N_SORTED = 2**14


def refuse_copies(study: Study, terms: Terms) -> str:
    """Returns the covariate that says most about the treatment, of any kind.

    Suspects rise or fall with it on a sample of rows, or have levels that may assign it.
    """
    doses = study.treatment.values
    rows = _evenly_spread(doses, _N_RANKED)
    ranks = centred_ranks(np.vstack([doses[rows], terms.matrix[rows].T])).T
    squares = np.maximum((ranks**2).sum(axis=0), 1e-9)
    # The squared correlation, as a share of what the treatment's ties let a copy reach.
    explained = (ranks[:, 0] @ ranks[:, 1:]) ** 2 / (
        squares[0] * np.minimum(squares[0], squares[1:])
    )
    is_own = terms.sources >= 0
    by_source = np.bincount(terms.sources[is_own], explained[is_own])
    closest = np.argsort(-by_source)[:3]
    has_levels = np.bincount(terms.sources[is_own])[closest] > 2
    _examine(study, terms, closest[(by_source[closest] > _SUSPECT) | has_levels].tolist())
    return study.covariates.names[int(closest[0])]


def refuse_copied_terms(study: Study, terms: Terms, explained: Floats) -> None:
    """For two arms, where `explained` is each term's share of the treatment's variance.

    A covariate that parts the arms but varies within them is no copy: the overlap check reports it.
    """
    closest = np.argsort(-explained)[:3]
    suspects = [
        term
        for term in closest[explained[closest] > _SUSPECT]
        if explained[term] >= _TREATMENT_COPY
        or terms.is_binary[term]
        or len(np.unique(terms.matrix[:, term])) <= 3
    ]
    _examine(study, terms, terms.sources[suspects].tolist())


def require_variation(study: Study, unexplained: float, suspect: str) -> None:
    if unexplained < _MIN_UNEXPLAINED:
        others = " and other treatments" if study.roles.other_treatments else ""
        raise ValueError(
            f"The covariates{others} explain {1 - unexplained:.1%} of the {study.treatment}, "
            f"so its effect cannot be told from theirs. The closest to it is {suspect!r}."
        )


def _examine(study: Study, terms: Terms, suspects: list[int]) -> None:
    """Looks closely at the covariates in these positions, and at any that follow the outcome."""
    rows = _evenly_spread(study.outcome, _N_SAMPLED)
    steps = np.sign(np.diff(terms.matrix[rows].T))
    rises = study.outcome[rows[1:]] > study.outcome[rows[:-1]]
    followers = np.flatnonzero((steps == rises).all(axis=1) | (-steps == rises).all(axis=1))
    if sources := sorted({*suspects, *terms.sources[followers].tolist()} - {-1}):
        _refuse(study, study.covariates.select([study.covariates.names[j] for j in sources]))


def _refuse(study: Study, columns: Columns) -> None:
    treatment, outcome = centred_ranks(study.treatment.values), centred_ranks(study.outcome)
    n_assigned = _n_assigned(study)
    for feature, values in zip(Schema.fit(columns).features, columns.values, strict=True):
        encoded = feature.encode(values)
        is_ordered = feature.kind != "categories"
        present = np.flatnonzero(~np.isnan(encoded) if is_ordered else encoded)
        # A column that is filled in for one arm only gives the treatment away by its gaps.
        is_present = np.bincount(present, minlength=len(encoded))
        if _share_between(treatment, is_present) >= _TREATMENT_COPY:
            raise ValueError(
                f"Whether covariate {feature.name!r} is missing determines the {study.treatment}. "
                "Remove it from the covariates."
            )
        if 2 * len(present) <= len(encoded):
            continue
        column = centred_ranks(encoded[present]) if is_ordered else encoded[present]
        if _share_explained(treatment[present], column, is_ordered, n_assigned) >= _TREATMENT_COPY:
            if feature.name in study.roles.other_treatments:
                raise ValueError(
                    f"The treatment {feature.name!r} determines the {study.treatment}, and each of "
                    "several treatments must vary given the others."
                )
            raise ValueError(
                f"Covariate {feature.name!r} determines the {study.treatment}: "
                "it is a copy of it, or assigns it. Remove it from the covariates."
            )
        if (
            is_ordered
            and _squared_correlation(centred_ranks(outcome[present]), column) >= _OUTCOME_COPY
        ):
            raise ValueError(
                f"Covariate {feature.name!r} is a copy of the outcome {study.roles.outcome!r}. "
                "Remove it from the covariates."
            )


def _n_assigned(study: Study) -> int:
    """The clusters, if each has one treatment; otherwise the rows."""
    doses = study.treatment.values
    for way in study.ways:
        some_dose = np.zeros(way.max() + 1)
        some_dose[way] = doses
        if (some_dose[way] == doses).all():
            return len(np.unique(way))
    return len(doses)


def _evenly_spread(values: Floats, count: int) -> np.ndarray:
    """Rows from the least value to the greatest."""
    sample = np.arange(0, len(values), len(values) // _N_SORTED + 1)
    if len(sample) < len(values):
        sample = np.union1d(sample, [values.argmin(), values.argmax()])
    places = np.unique(np.linspace(0, len(sample) - 1, count).astype(np.intp))
    return sample[np.argsort(values[sample])[places]]


def _share_explained(ranks: Floats, column: Floats, is_ordered: bool, n_assigned: int) -> float:
    """`column` holds centred ranks if it is ordered, and codes otherwise."""
    if ranks.min() == ranks.max():
        return 0.0
    if not is_ordered:
        return _share_between(ranks, column.astype(np.intp))
    low, high = column[ranks == ranks.min()], column[ranks == ranks.max()]
    has_two_arms = len(low) + len(high) == len(column)
    if has_two_arms and (low.max() < high.min() or high.max() < low.min()):
        return 1.0
    groups = ((column + (len(column) + 1) / 2) * (_N_GROUPS / len(column))).astype(np.intp)
    # With about as many groups as were assigned, each has one treatment whatever the column is.
    between = _share_between(ranks, groups) if 3 * len(np.unique(groups)) <= n_assigned else 0.0
    return max(_squared_correlation(ranks, column), between)


def _squared_correlation(first: Floats, second: Floats) -> float:
    if first.min() == first.max() or second.min() == second.max():
        return 0.0
    return float(np.corrcoef(first, second)[0, 1] ** 2)


def _share_between(values: Floats, groups: np.ndarray) -> float:
    """The adjusted R² of group means, or 0 if groups are too small to tell, as an identifier's."""
    sizes = np.bincount(groups)
    n_groups = np.count_nonzero(sizes)
    if 3 * n_groups > len(values):
        return 0.0
    means = np.bincount(groups, values) / np.maximum(sizes, 1)
    within = np.sum((values - means[groups]) ** 2) / (len(values) - n_groups)
    return float(1 - within / values.var(ddof=1))
