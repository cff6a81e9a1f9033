"""The optional chart library."""

MISSING_EXTRA = "Charts and reports need the `plot` extra: pip install 'groves[plot]'"

try:
    import altair as alt
except ImportError as error:
    raise ImportError(MISSING_EXTRA) from error

__all__ = ["MISSING_EXTRA", "alt"]
