"""`groves discover`"""

from argparse import Namespace

from groves.cli.inputs import given, read_table, require_features
from groves.cli.outputs import check_outputs, show
from groves.discovery.pipeline import discover

_PASSED_ON = (
    *("keep", "max_features", "max_order", "level", "max_sets", "loss"),
    *("sample_weight", "groups", "offset", "random_state", "n_jobs"),
)


def run(options: Namespace) -> None:
    check_outputs(options)
    roles = [options.target, options.sample_weight, options.groups, options.offset]
    frame, features = read_table(options, roles, options.features)
    require_features(options, features)
    found = discover(frame, options.target, features=features, **given(options, _PASSED_ON))
    fields = {name: getattr(found, name) for name in ("features", "table", "selection")}
    # A list, because a pair of features cannot be a key in JSON.
    fields |= {"interactions": found.interactions, "effects": list(found.effects.values())}
    text = str(found).replace("a larger max_features", "a larger --max-features")
    show(options, fields, text, found.to_html)
