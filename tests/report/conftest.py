import html
import re

import pytest

import groves


@pytest.fixture(scope="session")
def study():
    return groves.datasets.confounded(400, effect=1.0, random_state=0)


@pytest.fixture
def written(tmp_path):
    """The text of each section of a result's report."""

    def sections(result):
        result.to_html(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        found = re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL)
        return {name: html.unescape(re.sub("<[^>]*>", " ", text)) for name, text in found}

    return sections
