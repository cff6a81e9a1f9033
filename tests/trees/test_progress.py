import sys

import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize(
    ("progress", "is_terminal", "is_shown"),
    [(True, False, True), (False, True, False), ("auto", True, True), ("auto", False, False)],
)
def test_when_bars_are_shown(small, train, capsys, monkeypatch, progress, is_terminal, is_shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr("groves.progress._DELAY_SECONDS", 0)
    small(n_trees=[1, 2], progress=progress).fit(*train)
    output, errors = capsys.readouterr()
    assert output == ""
    if is_shown:
        assert "Choosing settings" in errors
        assert "Growing groves" in errors
    else:
        assert errors == ""


def test_a_bar_does_not_change_the_model(small, train):
    shown, hidden = (small(progress=progress).fit(*train) for progress in (True, False))
    assert_array_equal(shown.predict(train[0]), hidden.predict(train[0]))
