"""Permutation importance: what shuffling a feature costs bagged trees on held-out rows."""

from dataclasses import replace

import numpy as np

from groves.data.vectors import Floats
from groves.discovery.scales import error_of
from groves.discovery.subject import Subject
from groves.progress import progress_bar
from groves.trees.engine import Recipe
from groves.trees.training import Run, grow_bags

_N_SHUFFLES, _N_FOLDS = 5, 3


def permutation_scores(subject: Subject, recipe: Recipe, n_bags: int, run: Run) -> Floats:
    """By shuffle and feature. Only the trees that use a feature predict again."""
    subject.require_evidence("Permutation importance")
    held_out = subject.deal(run.seed, _N_FOLDS)[0]
    problem = subject.rows.problem((), run.n_threads)
    groves = grow_bags(problem, recipe, range(n_bags), run, held_out)
    rows, objective = subject.rows.take(held_out), subject.rows.objective
    by_bag = rows.predict(groves, run.n_threads).astype(np.float64)
    intact = rows.scores_without_trees() + by_bag.mean(axis=0)

    def error(scores: Floats) -> float:
        deviances = objective.deviances(rows.target[None], scores)
        return error_of(objective, float(np.average(deviances, weights=rows.weights)))

    generator, baseline = np.random.default_rng(run.seed), error(intact)
    shuffles = [generator.permutation(len(held_out)).astype(np.uint32) for _ in range(_N_SHUFFLES)]
    used = [set().union(*grove.feature_sets()) for grove in groves]
    rises = np.zeros((_N_SHUFFLES, len(subject.names)))
    with progress_bar(run.progress, "Shuffling", len(subject.names), "features") as report:
        for feature in sorted(set().union(*used)):
            bags = [bag for bag, features in enumerate(used) if feature in features]
            for number, donors in enumerate(shuffles):
                shuffled = replace(rows, table=rows.table.shuffle([feature], donors))
                moved = (
                    shuffled.predict([groves[bag] for bag in bags], run.n_threads) - by_bag[bags]
                )
                rises[number, feature] = error(intact + moved.sum(axis=0) / n_bags) - baseline
            report(feature + 1)
    return rises
