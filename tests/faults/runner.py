"""Sends generated tables through the public calls: `make stress`."""

import argparse
import faulthandler
import sys
import time
import warnings
from collections import Counter

from sklearn.exceptions import ConvergenceWarning

from .calls import CALLS
from .contract import describe, is_clear_refusal, require_no_nan
from .tables import draw_table

_TURNS = [name for name, (share, _) in CALLS.items() for _ in range(share)]
# Shares no factor with the number of turns, so that any run of seeds has a mix of calls.
_STRIDE = 377
_HANG_SECONDS = 120


def call_of(seed):
    return _TURNS[seed * _STRIDE % len(_TURNS)]


def run(seed, name):
    """How the call ended. A breach of the contract is raised."""
    table = draw_table(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.simplefilter("ignore", PendingDeprecationWarning)
        try:
            for result in CALLS[name][1](table):
                require_no_nan(result)
        except Exception as error:
            if not is_clear_refusal(error):
                raise
            return "refused"
    return "unconverged" if caught else "answered"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="the number of tables")
    options = parser.parse_args()
    tallies = {name: Counter() for name in CALLS}
    for seed in range(options.first, options.first + options.count):
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
        name, start = call_of(seed), time.process_time()
        try:
            ending = run(seed, name)
        except KeyboardInterrupt:
            raise
        # A panic in the core is no Exception.
        except BaseException as error:
            ending = "faults"
            print(seed, name, describe(error), flush=True)
        tallies[name].update({"tables": 1, ending: 1, "seconds": time.process_time() - start})
    tallies["all"] = sum(tallies.values(), Counter())
    keys = ("tables", "answered", "refused", "unconverged", "faults", "seconds")
    print(" " * 25, *(f"{key:>11}" for key in keys))
    for name, tally in tallies.items():
        print(f"{name:25}", *(f"{tally[key]:11,.0f}" for key in keys))
    return tallies["all"]["faults"] > 0


if __name__ == "__main__":
    sys.exit(main())
