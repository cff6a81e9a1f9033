"""Keeps near copies from hiding each other's interactions.

A grove that may not use a feature in some set would use its near copy there, and lose nothing.
So trees get only one of the two, unless held-out rows show that they need both.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from groves.discovery.correlations import correlated_pairs
from groves.discovery.crossfit import Rival
from groves.discovery.dropping import KEEP_Z, trial
from groves.discovery.paired import PairedTest
from groves.discovery.subject import Subject
from groves.trees.importance import importances

_TWIN_CORRELATION = 0.99


def find_twins(subject: Subject, seed: int) -> set[frozenset[str]]:
    pairs = correlated_pairs(subject, range(len(subject.names)), _TWIN_CORRELATION, seed)
    return {frozenset(pair) for pair in zip(pairs["feature"], pairs["other"], strict=True)}


def spare_twins(
    subject: Subject, test: PairedTest, twins: set[frozenset[str]], wanted: Collection[str]
) -> dict[str, str]:
    """The features that the trees can do without, and which one stands for each."""
    crossfit, full, names = test.crossfit, test.full, subject.names
    n_threads = crossfit.run.n_threads
    problem = replace(subject.rows, offsets=full.offsets[0]).problem((), n_threads)
    shares = importances(problem, test.unrestricted_groves(), n_threads)
    left, stand_ins = [names[one] for one in np.argsort(shares, kind="stable")], dict[str, str]()
    for name in list(left):
        others = [other for other in left if {name, other} in twins]
        if not others or name in (*wanted, *stand_ins.values()):
            continue
        rest = [other for other in left if other != name]
        rival = Rival(subject.rows.table.select(sorted(map(names.index, rest))), full.offsets)
        if trial(crossfit, full, rival).z < KEEP_Z:
            left, full, stand_ins[name] = rest, rival, others[-1]
    return stand_ins
