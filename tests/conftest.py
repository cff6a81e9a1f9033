import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_file():
    """Finds a public data set by name, or skips the test."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("GROVES_DATA", default))

    def find(name):
        path = folder / f"{name}.parquet"
        if not path.is_file():
            pytest.skip(f"{path.name} is not in the folder that GROVES_DATA names")
        return path

    return find


@pytest.fixture
def undrawn(monkeypatch):
    """Reports without their charts, for tests of the words."""
    monkeypatch.setattr("groves.report.page.inline_svg", lambda chart, name: "")
