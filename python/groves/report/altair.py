"""The optional chart library."""

try:
    import altair as alt
except ImportError as error:
    raise ImportError("Charts need Altair: install groves with its `plot` extra.") from error

__all__ = ["alt"]
