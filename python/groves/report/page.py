"""What a report holds, and the HTML file that shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from groves._core import __version__
from groves.atomic import FilePath, replace_file
from groves.report.svg import inline_svg


@dataclass(frozen=True)
class Table:
    """Each row starts with its name."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, title: str, lines: Mapping[str, str], notes: Sequence[str] = ()) -> Table:
        return cls(title, (), list(lines.items()), notes)


@dataclass(frozen=True)
class Figure:
    chart: Any
    caption: str


@dataclass(frozen=True, kw_only=True)
class Page:
    """Every string is plain text. `finding` is paragraphs, of which the first is the answer."""

    title: str
    finding: Sequence[str]
    cautions: Sequence[str] = ()
    results: Sequence[Table] = ()
    assumptions: Sequence[str]
    figures: Sequence[Figure]
    diagnostics: Sequence[Table] = ()

    def write(
        self,
        path: FilePath,
        *,
        call: str | None = None,
        command: str | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        # Jinja comes with Altair, whose absence has been explained by now.
        from jinja2 import StrictUndefined, Template

        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        template = Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        with replace_file(path) as file:
            text = template.render(
                page=self,
                svg=inline_svg,
                call=call,
                command=command,
                notes=[notes] if isinstance(notes, str) else notes,
                version=__version__,
            )
            # A file's name need not be valid Unicode.
            file.write(text.encode(errors="replace"))
