"""Dates and times of day in their usual spellings."""

import polars as pl

_NAMES = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_NAME = f"(?:{'|'.join(_NAMES)})"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_DAY = r"([0-9]{1,2})(?:st|nd|rd|th)?"
_MONTH = r"(0[1-9]|1[0-2])"
# Each spelling, and how to put it year first.
_SPELLINGS = {
    rf"^{_DAY}\.?[-/ ]?({_NAME})\.?,?[-/ ]?([0-9]{{4}})": "${3}-${2}-${1}",
    rf"^({_NAME})\.?[-/ ]{_DAY},?[-/ ]([0-9]{{4}})": "${3}-${1}-${2}",
    rf"^([0-9]{{4}})[-/ ]({_NAME})[-/ ]{_DAY}": "${1}-${2}-${3}",
    rf"^({_NAME})\.?,?[-/ ]([0-9]{{4}})$": "${2}-${1}-01",
    rf"^([0-9]{{4}})[-/ ]({_NAME})$": "${1}-${2}-01",
    rf"^((?:1[6-9]|2[01])[0-9]{{2}})[-/m]{_MONTH}$": "${1}-${2}-01",
    r"^(0?[1-9]|1[0-2])[-/]((?:19|20)[0-9]{2})$": "${2}-${1}-01",
}
_ONE_OR_TWO = "[0-9]{1,2}"
_NUMERIC = (
    rf"^([0-9]{{4}}[-/.]{_ONE_OR_TWO}[-/.]{_ONE_OR_TWO}"
    rf"|{_ONE_OR_TWO}[-/. ]({_ONE_OR_TWO}|\p{{L}}{{3,9}})[-/. ]([0-9]{{2}}){{1,2}})(,?[ T].*)?$"
)
_SHORT_YEAR = (
    rf"^({_ONE_OR_TWO}[-/. ]({_ONE_OR_TWO}|{_NAME})|{_NAME} {_ONE_OR_TWO},)"
    rf"[-/. ][0-9]{{2}}(,? .*)?$|^{_NAME}-[0-9]{{2}}$"
)
DATE_LIKE = "(?i)" + "|".join(
    [_NUMERIC, _SHORT_YEAR, rf"{_WEEKDAY}.*[0-9]{{4}}"]
    + [start if start.endswith("$") else rf"{start}(,? [0-9].*)?$" for start in _SPELLINGS]
)
_DAY_OR_MONTH_FIRST = r"^([0-9][0-9]?)[-/.]([0-9][0-9]?)[-/.]([0-9]{4})"
_CLOCK = r"(:[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?)?)"
TIME = rf"(?i)^(([01]?[0-9]|2[0-3]){_CLOCK}|(0?[1-9]|1[0-2]){_CLOCK} ?[ap]m)$"
_ADVICE = "Write dates as 2024-12-31 or 2024-12-31 23:59:59."


def parse_times(cells: pl.Series) -> pl.Series:
    return (
        _on_24_hours(cells).str.replace(r"^([0-9]+:[0-9]+)$", "${1}:00").str.to_time("%H:%M:%S%.f")
    )


def parse_dates(cells: pl.Series, name: str) -> pl.Series:
    if cells.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.+Z-]+)?$").all():
        spellings = [cells]
    else:
        if len(short := cells.filter(cells.str.contains(f"(?i){_SHORT_YEAR}"))):
            raise ValueError(
                f"Column {name!r} looks like dates, but {short[0]!r} has no year of four digits. "
                f"{_ADVICE}"
            )
        tidy = _year_first(cells)
        orders = ("${3}-${2}-${1}", "${3}-${1}-${2}")
        spellings = [tidy.str.replace(_DAY_OR_MONTH_FIRST, order) for order in orders]
    attempts = list(map(_read, spellings))
    readings = [one for one in attempts if one.null_count() == cells.null_count()]
    if not readings:
        odd = cells.filter(min(attempts, key=pl.Series.null_count).is_null()).drop_nulls()
        raise ValueError(
            f"Column {name!r} looks like dates, but {odd[0]!r} cannot be read like the others. "
            f"{_ADVICE}"
        )
    if len(unclear := cells.filter(readings[0] != readings[-1])):
        raise ValueError(
            f"In column {name!r}, either day or month could come first in {unclear[0]!r}. {_ADVICE}"
        )
    return readings[0]


def _read(cells: pl.Series) -> pl.Series:
    """Null where a cell is no date."""
    try:
        dates = cells.str.to_datetime(strict=False)
    except pl.exceptions.PolarsError:
        return pl.Series(dtype=pl.Datetime).extend_constant(None, len(cells))
    # polars reads a short year as one of the first century.
    return dates.set(dates.dt.year() < 100, None)


def _year_first(cells: pl.Series) -> pl.Series:
    """Except where day and month are both numbers, whose order only the whole column can show."""
    cells = cells.str.replace(f"(?i){_WEEKDAY}", "").str.replace(" (UTC|GMT)$", "+00:00")
    for spelling, order in _SPELLINGS.items():
        cells = cells.str.replace(f"(?i){spelling}", order)
    if cells.str.contains(f"(?i)-{_NAME}-").any():
        for number, month in enumerate(_NAMES, 1):
            cells = cells.str.replace(f"(?i)-{month}-", f"-{number}-")
    cells = cells.str.replace(r"^([0-9]{4})[/.]([0-9][0-9]?)[/.]", "${1}-${2}-")
    return _on_24_hours(cells.str.replace(", ", " ", literal=True))


def _on_24_hours(cells: pl.Series) -> pl.Series:
    if not cells.str.contains("(?i)[ap]m$").any():
        return cells
    parts = cells.str.extract_groups(rf"(?i)^(.* |)(0?[1-9]|1[0-2]){_CLOCK} ?(?<half>[ap])m$")
    day, hour, rest, half = map(parts.struct.field, ("1", "2", "3", "half"))
    hours = hour.cast(pl.Int64) % 12 + (half.str.to_lowercase() == "p").cast(pl.Int64) * 12
    return (day + hours.cast(pl.String) + rest).fill_null(cells).alias("")
