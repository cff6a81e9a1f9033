from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

NAMES = (
    "board",
    "defaults",
    "accuracy",
    "metrics",
    "counts",
    "forests",
    "serving",
    "treeextra",
    "trees",
    "prediction",
    "scaling",
    "scale_out",
    "effect",
    "coverage",
    "modifiers",
    "linear",
    "memory",
    "balance",
    "balance_accuracy",
    "comparators",
    "false_discoveries",
    "interactions",
    "discovery_speed",
)

if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m benches", description="Prints Markdown tables.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--threads", type=int, default=2, help="for whole fits (default: 2)")
    parser.add_argument("--treeextra", type=Path, metavar="AG_TRAIN", help="TreeExtra's binary")
    parser.add_argument("--adelie", metavar="PYTHON", help="an interpreter that has adelie")
    parser.add_argument("--cases", nargs="+", help="only these data sets or cases")
    parser.add_argument("--balancehd", type=Path, metavar="FOLDER", help="a checkout of balanceHD")
    parser.add_argument("--replications", type=int, default=100, help="per simulated design")
    parser.add_argument("--limit", type=float, default=60, help="seconds for a call on the board")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    for name in options.names or NAMES:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benches.{name}").run(options)
