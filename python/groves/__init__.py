"""What predicts an outcome, which variables interact, and what a treatment causes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from groves import datasets
    from groves.causal.comparison import Comparison, compare_estimators
    from groves.causal.dml.joint import JointEffects
    from groves.causal.dml.sensitivity import Sensitivity
    from groves.causal.double_ml import double_ml
    from groves.causal.effect import CausalEffect
    from groves.causal.iterated import biased_iterated_ml
    from groves.causal.matching import propensity_matching
    from groves.causal.modifiers import EffectModifiers, effect_modifiers
    from groves.causal.regression import (
        difference_in_means,
        double_selection,
        regression_adjustment,
    )
    from groves.causal.residual_balance import residual_balance
    from groves.causal.weighting import propensity_weighting
    from groves.causal.weights import BalancingWeights, balancing_weights
    from groves.data.files import read
    from groves.discovery.effects import FeatureEffect, feature_effect
    from groves.discovery.elimination import Selection, select_features
    from groves.discovery.interactions import Interactions, detect_interactions
    from groves.discovery.pipeline import Discovery, discover
    from groves.discovery.ranking import Ranking, rank_features
    from groves.discovery.white_box import WhiteBox, white_box
    from groves.estimator import load
    from groves.linear.estimators import ElasticNet, ElasticNetCV, LogisticNet, LogisticNetCV
    from groves.linear.path import SolutionPath, enet_path
    from groves.model_file import ModelFileError
    from groves.trees.bagged import BaggedTreesClassifier, BaggedTreesRegressor
    from groves.trees.classifier import GradientGrovesClassifier
    from groves.trees.regressor import AdditiveGrovesRegressor

__all__ = [
    "AdditiveGrovesRegressor",
    "BaggedTreesClassifier",
    "BaggedTreesRegressor",
    "BalancingWeights",
    "CausalEffect",
    "Comparison",
    "Discovery",
    "EffectModifiers",
    "ElasticNet",
    "ElasticNetCV",
    "FeatureEffect",
    "GradientGrovesClassifier",
    "Interactions",
    "JointEffects",
    "LogisticNet",
    "LogisticNetCV",
    "ModelFileError",
    "Ranking",
    "Selection",
    "Sensitivity",
    "SolutionPath",
    "WhiteBox",
    "balancing_weights",
    "biased_iterated_ml",
    "compare_estimators",
    "datasets",
    "detect_interactions",
    "difference_in_means",
    "discover",
    "double_ml",
    "double_selection",
    "effect_modifiers",
    "enet_path",
    "feature_effect",
    "load",
    "propensity_matching",
    "propensity_weighting",
    "rank_features",
    "read",
    "regression_adjustment",
    "residual_balance",
    "select_features",
    "white_box",
]

# Names are imported on first use, so that `groves --help` does not wait for scikit-learn.
_MODULES = {
    "AdditiveGrovesRegressor": "trees.regressor",
    "BaggedTreesClassifier": "trees.bagged",
    "BaggedTreesRegressor": "trees.bagged",
    "CausalEffect": "causal.effect",
    "ElasticNet": "linear.estimators",
    "ElasticNetCV": "linear.estimators",
    "GradientGrovesClassifier": "trees.classifier",
    "LogisticNet": "linear.estimators",
    "LogisticNetCV": "linear.estimators",
    "ModelFileError": "model_file",
    "SolutionPath": "linear.path",
    "double_ml": "causal.double_ml",
    "JointEffects": "causal.dml.joint",
    "Sensitivity": "causal.dml.sensitivity",
    "biased_iterated_ml": "causal.iterated",
    "EffectModifiers": "causal.modifiers",
    "effect_modifiers": "causal.modifiers",
    "BalancingWeights": "causal.weights",
    "balancing_weights": "causal.weights",
    "Comparison": "causal.comparison",
    "compare_estimators": "causal.comparison",
    "residual_balance": "causal.residual_balance",
    "difference_in_means": "causal.regression",
    "regression_adjustment": "causal.regression",
    "double_selection": "causal.regression",
    "propensity_weighting": "causal.weighting",
    "propensity_matching": "causal.matching",
    "enet_path": "linear.path",
    "Ranking": "discovery.ranking",
    "rank_features": "discovery.ranking",
    "Selection": "discovery.elimination",
    "select_features": "discovery.elimination",
    "Interactions": "discovery.interactions",
    "detect_interactions": "discovery.interactions",
    "FeatureEffect": "discovery.effects",
    "feature_effect": "discovery.effects",
    "WhiteBox": "discovery.white_box",
    "white_box": "discovery.white_box",
    "Discovery": "discovery.pipeline",
    "discover": "discovery.pipeline",
    "load": "estimator",
    "read": "data.files",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"groves.{_MODULES[name]}"), name)
    if name == "datasets":
        return import_module("groves.datasets")
    if name == "__version__":
        return import_module("groves._core").__version__
    raise AttributeError(f"module 'groves' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
