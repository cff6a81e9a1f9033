import ast
import inspect
import re
import shlex
from itertools import pairwise, takewhile
from operator import attrgetter
from pathlib import Path

import pytest

import groves
from groves.cli import main

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *MANUAL]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:\$ )?groves (.*)", re.MULTILINE)
FILE_NAME = re.compile(r".+\.[a-z]+")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", read(page))


def links(page):
    """The file and the anchor of each link within the repository."""
    parts = (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"\]\(.*\)|[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def run_command(line):
    """A command on the reader's own files cannot run here, but its options can be checked."""
    words = list(takewhile(lambda word: word not in ("|", ">"), shlex.split(line, comments=True)))
    inputs = [word for before, word in pairwise(words) if before not in ("--out", "--report")]
    lacks_input = any(FILE_NAME.fullmatch(word) and not Path(word).exists() for word in inputs)
    try:
        status = main(words)
    except SystemExit as stop:
        return stop.code
    return 0 if lacks_input and status == 1 else status


@each_page
def test_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(read(page)):
        if language == "python":
            exec(code, names)
        elif language in ("sh", "console"):
            for line in COMMAND.findall(code.replace("\\\n", " ")):
                assert run_command(line) == 0, line


def test_a_wrong_command_would_be_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_command("fit homes.csv --target price --out m --no-such-option") == 2
    assert run_command("fit homes.csv --target price --out m.groves") == 0
    Path("homes.csv").write_text("size,cost\n1,2\n3,4\n")
    assert run_command("fit homes.csv --target price --out m.groves") == 1


@each_page
def test_links_lead_somewhere(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [link for link in links(page) if link[1] and link[1] not in anchors(link[0])] == []


def test_every_page_example_and_figure_is_linked():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}
    scripts = {path for path in ROOT.glob("examples/*.py") if "__main__" in read(path)}
    assert {*scripts, *ROOT.glob("examples/figures/*")} <= {path for path, _ in links(PAGES[1])}


def test_the_api_page_has_every_public_name():
    public = {*groves.__all__, *(f"datasets.{name}" for name in groves.datasets.__all__)}
    assert public - set(re.findall(r"`([\w.]+)[`(]", read(ROOT / "docs/api.md"))) == set()


def test_the_api_page_has_the_true_arguments_and_defaults():
    calls = re.findall(r"^\| \[?`(.*?\))`", read(ROOT / "docs/api.md"), re.MULTILINE)
    assert len(calls) > 30
    for text in calls:
        call = ast.parse(text, mode="eval").body
        parameters = inspect.signature(attrgetter(ast.unparse(call.func))(groves)).parameters
        defaults = {name: one.default for name, one in parameters.items() if name != "self"}
        required = [name for name, value in defaults.items() if value is inspect.Parameter.empty]
        assert [name.id for name in call.args] == required, text
        for option in call.keywords:
            assert defaults[option.arg] == ast.literal_eval(option.value), text
