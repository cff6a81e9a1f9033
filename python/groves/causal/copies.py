"""Refuses covariates that give the treatment or the outcome away.

Adjusting for one leaves no variation to learn from, and the estimate is then arbitrary.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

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


def refuse_copies(study: Study, schema: Schema) -> str:
    """Returns the covariate that says most about the treatment."""
    treatment, outcome = rankdata(study.treatment.values), rankdata(study.outcome)
    shares = {}
    for feature, values in zip(schema.features, study.covariates.values, strict=True):
        encoded = feature.encode(values)
        is_ordered = feature.kind != "categories"
        present = np.flatnonzero(~np.isnan(encoded) if is_ordered else encoded)
        # A column that is filled in for one arm only gives the treatment away by its gaps.
        is_present = np.bincount(present, minlength=len(encoded))
        shares[feature.name] = _share_between(treatment, is_present)
        if shares[feature.name] >= _TREATMENT_COPY:
            raise ValueError(
                f"Whether covariate {feature.name!r} is missing determines the treatment "
                f"{study.treatment_name!r}. Remove it from the covariates."
            )
        if 2 * len(present) <= len(encoded):
            continue
        column = rankdata(encoded[present]) if is_ordered else encoded[present]
        share = _share_explained(treatment[present], column, is_ordered)
        shares[feature.name] = max(shares[feature.name], share)
        if shares[feature.name] >= _TREATMENT_COPY:
            raise ValueError(
                f"Covariate {feature.name!r} determines the treatment {study.treatment_name!r}: "
                "it is a copy of it, or assigns it. Remove it from the covariates."
            )
        if is_ordered and _squared_correlation(rankdata(outcome[present]), column) >= _OUTCOME_COPY:
            raise ValueError(
                f"Covariate {feature.name!r} is a copy of the outcome {study.outcome_name!r}. "
                "Remove it from the covariates."
            )
    return max(shares, key=shares.__getitem__)


def refuse_copied_terms(study: Study, terms: Terms, explained: Floats) -> None:
    """`refuse_copies` for a wide matrix, of whose covariates it examines only the suspects.

    `explained` is each term's share of the treatment's variance. A covariate that parts the arms
    but varies within them is no copy: the overlap check reports it.
    """
    closest = np.argsort(-explained)[:3]
    suspects = [
        term
        for term in closest[explained[closest] > _SUSPECT]
        if explained[term] >= _TREATMENT_COPY or len(np.unique(terms.matrix[:, term])) <= 3
    ]
    order = np.argsort(study.outcome)
    rows = order[np.unique(np.linspace(0, len(order) - 1, _N_SAMPLED).astype(np.intp))]
    steps, rises = (
        np.sign(np.diff(terms.matrix[rows].T)),
        study.outcome[rows[1:]] > study.outcome[rows[:-1]],
    )
    suspects += list(np.flatnonzero((steps == rises).all(axis=1) | (-steps == rises).all(axis=1)))
    if sources := sorted(set(terms.sources[suspects].tolist()) - {-1}):
        columns = study.covariates.select([study.covariates.names[source] for source in sources])
        refuse_copies(replace(study, covariates=columns), Schema.fit(columns))


def require_variation(study: Study, unexplained: float, suspect: str) -> None:
    if unexplained < _MIN_UNEXPLAINED:
        raise ValueError(
            f"The covariates explain {1 - unexplained:.1%} of the treatment "
            f"{study.treatment_name!r}, so its effect cannot be told from theirs. "
            f"The one most closely tied to it is {suspect!r}."
        )


def _share_explained(ranks: Floats, column: Floats, is_ordered: bool) -> float:
    """`column` holds ranks if it is ordered, and codes otherwise."""
    if ranks.min() == ranks.max():
        return 0.0
    if not is_ordered:
        return _share_between(ranks, column.astype(np.intp))
    low, high = column[ranks == ranks.min()], column[ranks == ranks.max()]
    has_two_arms = len(low) + len(high) == len(column)
    if has_two_arms and (low.max() < high.min() or high.max() < low.min()):
        return 1.0
    groups = (column * (_N_GROUPS / len(column))).astype(np.intp)
    return max(_squared_correlation(ranks, column), _share_between(ranks, groups))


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
