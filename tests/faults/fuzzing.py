"""Mutated model files and attribute files: `python -m faults.fuzzing COUNT`, from `tests`."""

import faulthandler
import hashlib
import json
import logging
import resource
import struct
import sys
import tempfile
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np

import groves
from groves import model_file

from .contract import describe, is_clear_refusal, use_model
from .saved import MODELS, every_kind_of_column
from .tables import Dice

VALUES = (
    *(None, True, 0, -1, 1, 2, 300, 10**9, 2**64, 10**400, 0.5, 1e308, float("nan"), float("inf")),
    *("", "a", "\ud800", "|O", "<U400000000", "V2000000000", "(99999999,)f8", "|u1", "<i8", "time"),
    *("categories", "numbers", "dates", "nothing", "logistic", "poisson", "squared", "datasets"),
    *("ElasticNet", "ElasticNetCV", "LogisticNetCV", "BaggedTreesRegressor", "load", "__class__"),
    *("AdditiveGrovesRegressor", "GradientGrovesClassifier", "BaggedTreesClassifier"),
    *([], {}, [[]], [-1], [0, 10**12], ["a", 10**9], ["a", "a"], {"tuple": 1}, {"label": {}}),
)
# The longest lengths that postcard can write, and numbers that are not finite.
BYTES = (b"\0", b"\1", b"\x7f", b"\xff\xff\xff\xff\x0f", b"\xff" * 9 + b"\1", b"\0\0\xc0\x7f")
ATTRIBUTES = (
    b"a: cont.\nb: 0,1.\nc d: nom.\nw: cont (weight).\ny: cont(class).\ncontexts:\nb never\n"
)
ROWS = b"1.5\t0\tred\t1\t2\n?\t1\tblue\t2\t3\n"
WORDS = (
    *(
        b":",
        b".",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"\xef\xbb\xbf",
        b"*",
        b"^a$",
        b"never",
        b"a never",
    ),
    *(b"contexts", b"(class)", b"a: nom\n", b"*: cont\n", b"^.*$: 0,1\n", b" " * 100_000),
    *(b". " * 50_000, b"(weight)" * 10_000, b"b never\n" * 10_000),
)
# What a reader may allocate: a constant, and so many bytes for each of the file's.
_SPARE_BYTES, _GROWTH = 2**21, 100
_MAX_ADDED_BYTES, _MAX_SECONDS = 2**30, 20


def splice(dice, data, words):
    data = bytearray(data)
    for _ in range(dice.pick(1, 1, 2, 5)):
        start, word = dice.rng.integers(len(data) + 1), dice.pick(dice.rng.bytes(1), b"", *words)
        data[start : start + dice.pick(len(word), len(word), 0, 1, 9)] = word
    return bytes(data)


def change_header(dice, node):
    """Walks down at random, so that long lists of labels do not take all the changes."""
    key = dice.pick(*(node if isinstance(node, dict) else range(len(node))))
    key = "fit" if isinstance(node, dict) and "fit" in node and dice.chance(0.7) else key
    if isinstance(node[key], dict | list) and node[key] and dice.chance(0.85):
        change_header(dice, node[key])
    elif dice.chance(0.15):
        del node[key]
    elif isinstance(node, list) and dice.chance(0.3):
        node.append(node[key])
    else:
        node[key] = dice.pick(*VALUES)


def forged_model(dice):
    """With a checksum that matches, so that the change reaches the parser."""
    header, payload = model_file.unpack(
        dice.pick(*sorted(MODELS.glob("*.groves"))).read_bytes(), ""
    )
    part = dice.pick("header", "header", "header", "payload", "payload", "text")
    if part == "header":
        change_header(dice, header)
    text = json.dumps(header).encode()
    if part == "text":
        text = splice(dice, text, (b"[" * 100_000, b"9" * 5000, b"e999", b"-", b"0"))
    if part == "payload":
        payload = splice(dice, payload, BYTES)
    body = struct.pack("<8sIQQ", model_file.MAGIC, 2, len(text), len(payload)) + text + payload
    return body + hashlib.sha256(body).digest()


def within_memory(read, path, size):
    tracemalloc.start()
    try:
        return read(path)
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < _SPARE_BYTES + _GROWTH * size, f"{peak:,} bytes for a file of {size:,}"


def try_model(dice, folder):
    size = (path := folder / "model").write_bytes(forged_model(dice))
    try:
        model = within_memory(groves.load, path, size)
    except groves.ModelFileError:
        return "refused"
    # Hundreds of threads are a valid request, but their stacks exceed the cap.
    if isinstance(model.n_jobs, int) and model.n_jobs > 8:
        model.n_jobs = 8
    # A changed number makes another model, which may well overflow.
    with np.errstate(all="ignore"):
        use_model(model, X := every_kind_of_column(70))
        if hasattr(model, "to_shap"):
            model.to_shap(X)
    return "used"


def try_attributes(dice, folder):
    size = (folder / "rows.attr").write_bytes(splice(dice, ATTRIBUTES, WORDS))
    (folder / "rows.txt").write_bytes(ROWS)
    assert within_memory(groves.read, folder / "rows.txt", size).height == 2
    return "used"


def main(count):
    """The cap on address space covers the core's allocations, which tracemalloc does not see."""
    logging.disable()
    endings = Counter()
    with tempfile.TemporaryDirectory() as folder:
        # Imports and thread pools claim their memory first.
        for path in MODELS.glob("*.groves"):
            use_model(groves.load(path), every_kind_of_column(70))
        (Path(folder) / "rows.attr").write_bytes(ATTRIBUTES)
        (Path(folder) / "rows.txt").write_bytes(ROWS)
        groves.read(Path(folder) / "rows.txt")
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + _MAX_ADDED_BYTES,) * 2)
        for seed in range(count):
            for attempt in (try_model, try_attributes):
                faulthandler.dump_traceback_later(_MAX_SECONDS, exit=True)
                try:
                    ending = attempt(Dice(seed), Path(folder))
                # A panic in the core is no Exception.
                except BaseException as error:
                    if isinstance(error, KeyboardInterrupt):
                        raise
                    ending = "refused" if is_clear_refusal(error) else "fault"
                    if ending == "fault":
                        print(seed, attempt.__name__, describe(error), flush=True)
                endings[attempt.__name__, ending] += 1
    print(*(f"{name} {ending}: {n:,}" for (name, ending), n in sorted(endings.items())), sep="\n")
    return any(ending == "fault" for _, ending in endings)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
