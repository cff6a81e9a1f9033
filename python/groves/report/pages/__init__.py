"""What each kind of result says in its report."""

from importlib import import_module

from groves.report.page import Page

# By name, so that a report does not import the other analyses.
_BUILDERS = {
    "CausalEffect": ("effect", "effect_page"),
    "Comparison": ("effects", "comparison_page"),
    "JointEffects": ("effects", "joint_page"),
    "EffectModifiers": ("effects", "modifiers_page"),
    "Discovery": ("discovery", "discovery_page"),
    "Interactions": ("discovery", "interactions_page"),
    "Selection": ("discovery", "selection_page"),
    "Ranking": ("discovery", "ranking_page"),
    "WhiteBox": ("discovery", "white_box_page"),
    "FeatureEffect": ("curves", "curve_page"),
}


def page_of(result: object) -> Page:
    module, name = _BUILDERS[type(result).__name__]
    page: Page = getattr(import_module(f"{__name__}.{module}"), name)(result)
    return page
