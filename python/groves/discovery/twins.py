"""Keeps near copies from hiding each other's interactions.

A grove that may not use a feature in some set would use its near copy there, and lose nothing.
So trees get only one of the two, unless held-out rows show that they need both.
"""

from collections.abc import Collection
from dataclasses import replace

from groves.discovery.correlations import correlated_pairs
from groves.discovery.crossfit import Rival
from groves.discovery.dropping import KEEP_Z, trial
from groves.discovery.paired import PairedTest
from groves.discovery.subject import Subject
from groves.trees.importance import importances

_TWIN_CORRELATION = 0.95


def find_twins(subject: Subject, seed: int) -> list[tuple[str, str]]:
    pairs = correlated_pairs(subject, range(len(subject.names)), _TWIN_CORRELATION, seed)
    return list(zip(pairs["feature"], pairs["other"], strict=True))


def spare_twins(subject: Subject, test: PairedTest, wanted: Collection[str]) -> dict[str, str]:
    """The features that interactions can do without, and which one stands for each."""
    crossfit, full, start, names = test.crossfit, test.full, test.start, subject.names
    twins, n_threads = (
        set(map(frozenset, find_twins(subject, crossfit.run.seed))),
        crossfit.run.n_threads,
    )
    if not twins:
        return {}
    problem = replace(subject.rows, offsets=full.offsets[0]).problem((), n_threads)
    shares = importances(problem, test.unrestricted_groves(), n_threads)
    order = sorted(range(len(names)), key=lambda one: (start.weight((one,)), shares[one]))
    left, stand_ins = [names[one] for one in order], dict[str, str]()
    for name in list(left):
        others = [other for other in left if {name, other} in twins]
        if not others or name in (*wanted, *stand_ins.values()):
            continue
        rest, smaller = (
            [other for other in left if other != name],
            start.without((names.index(name),)),
        )
        offsets = (
            full.offsets if smaller.model is start.model else smaller.model.offsets(crossfit.folds)
        )
        rival = Rival(subject.rows.table.select(sorted(map(names.index, rest))), offsets)
        if trial(crossfit, full, rival).z < KEEP_Z:
            left, full, start, stand_ins[name] = rest, rival, smaller, others[-1]
    return stand_ins
