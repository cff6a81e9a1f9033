import pickle

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import groves

ROLES = {"outcome": "outcome", "treatment": "treatment"}


def repeated(result, data, **names):
    return eval(result.call, {"groves": groves, "data": data} | names)


@pytest.mark.parametrize("seed", [None, 7, np.random.default_rng(0)])
def test_the_call_holds_the_seed_that_was_used(study, seed):
    settings = {"covariates": {"x2", "x1"}, "learner": "lasso", "n_repeats": np.int64(1)}
    effect = groves.double_ml(study, **ROLES, **settings, random_state=seed, n_jobs=1)
    assert repeated(effect, study).to_dict() == effect.to_dict()
    assert "n_jobs" not in effect.call
    assert pickle.loads(pickle.dumps(effect)).call == effect.call


def test_values_for_each_row_stand_as_variables(study):
    folds, learner = np.arange(400) % 3, {"outcome": LinearRegression(), "treatment": "lasso"}
    effect = groves.double_ml(study, **ROLES, folds=folds, learner=learner)
    assert "folds=folds" in effect.call
    again = repeated(effect, study, folds=folds, LinearRegression=LinearRegression)
    assert again.estimate == effect.estimate


def test_a_result_within_a_result_has_a_call(study):
    part = groves.compare_estimators(study, **ROLES, methods=["matching"])["matching"]
    assert repeated(part, study).to_dict() == part.to_dict()
