"""Reports of an awkward table, opened in Chromium."""

import datetime
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import groves

SCRIPT = '</script><script>document.title="run"</script>'
IMAGE = "<img src=x.png>a.b[0]\\"
REGION = "Region of residence at the time of the first interview, as the register gives it"

# The labels that leave their chart, and the level ones that run into each other.
FAULTY_LABELS = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll('text')]
        .filter(text => text.textContent && text.getAttribute('opacity') !== '0')
        .map(text => [text, text.getBoundingClientRect()]);
    const level = labels.filter(([text]) => !/rotate/.test(text.getAttribute('transform')));
    const leaves = ([, box]) => box.left < frame.left - 1 || box.right > frame.right + 1
        || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
    const collides = ([text, a]) => level.some(([other, b]) => other !== text
        && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > a.height / 3);
    return [...labels.filter(leaves), ...level.filter(collides)].map(([text]) => text.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if (program := next(filter(None, map(shutil.which, names)), None)) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    region, day = random.integers(50, size=600), random.integers(1000, size=600)
    x, treated = random.normal(size=600), random.integers(2, size=600)
    x += treated / 2
    return pl.DataFrame(
        {
            REGION: [f"Autonomous community of the northern highlands, no. {n}" for n in region],
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(n)) for n in day],
            IMAGE: x,
            "treated": treated,
            SCRIPT: 1e5 * (region % 2 * 2 + day / 300 + treated * (1 + 2 * x))
            + 2e4 * random.normal(size=600),
        }
    )


ANALYSES = {
    "discovery": lambda data: groves.discover(data, SCRIPT, max_order=2, random_state=0),
    "effect": lambda data: groves.double_ml(
        data, outcome=SCRIPT, treatment="treated", learner="lasso", n_repeats=1, random_state=0
    ),
    "modifiers": lambda data: groves.effect_modifiers(
        data, outcome=SCRIPT, treatment="treated", learner="lasso", random_state=0
    ),
}


@pytest.mark.parametrize("analyse", ANALYSES.values(), ids=ANALYSES)
def test_a_report_is_whole_readable_and_offline(browser, table, tmp_path, analyse):
    path, requests, complaints = tmp_path / "report.html", [], []
    analyse(table).to_html(path)
    page = browser.new_page(offline=True, bypass_csp=True)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())

    assert (requests, complaints) == ([path.as_uri()], [])
    assert page.locator("script, img, a, iframe, foreignObject").count() == 0
    assert SCRIPT in page.title()
    assert SCRIPT in page.inner_text("#finding")
    assert IMAGE in page.locator("svg text").all_text_contents()
    assert page.locator("figure svg").count() == page.locator("figcaption").count() >= 3
    names = page.evaluate("[...document.querySelectorAll('[id]')].map(one => one.id)")
    assert len(names) == len(set(names))
    assert page.evaluate(FAULTY_LABELS) == []
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
