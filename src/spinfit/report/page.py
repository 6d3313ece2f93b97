"""The blocks that a report is made of. All their text is escaped when it is rendered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import jinja2


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Notice:
    """A finding that the reader should not miss."""

    text: str
    level: Literal["good", "warning", "bad"] = "warning"


@dataclass(frozen=True)
class Code:
    """Lines to paste, or a file's content."""

    text: str


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Plot:
    """A figure as a data URI; :func:`spinfit.report.plots.to_plot` makes one."""

    uri: str
    caption: str


Block = Text | Notice | Code | Table | Plot


@dataclass(frozen=True)
class Section:
    """Blocks under a heading."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A whole report."""

    title: str
    subtitle: str
    sections: Sequence[Section]


def to_html(page: Page) -> str:
    """Render a page that needs no other file and no network."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("spinfit.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html").render(page=page)
