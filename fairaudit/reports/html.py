"""The report as one HTML file, with no script and nothing fetched."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import jinja2

from fairaudit.contract.blocks import Chart, Report, Table
from fairaudit.errors import InputError, listed
from fairaudit.inputs.settings import VERDICTS
from fairaudit.reports.drawing import data_uri, svg, width_of

LONG_WORD = 24  # characters, beyond which a table's cell may break it on paper
PHONE_CHARACTERS = 44  # that fit across a table on a phone, with one for each column's padding
PHONE_LINES = 6  # of one cell, beyond which its column is too narrow to read
PARTS = ("letterhead.html", "sections.html", "footer.html", "custom.css", "style.css", "page.html")


def _least_width(cell: object) -> float:
    """Return the fewest characters across that keep a cell's words whole and its lines few."""
    text = str(cell)
    return max([width_of(text) / PHONE_LINES, *map(width_of, text.split())])


def _too_wide_for_a_phone(table: Table) -> bool:
    """Return whether the columns cannot stand side by side with every word whole."""
    columns = zip(table.columns, *table.rows, strict=False)
    return sum(1 + max(map(_least_width, cells)) for cells in columns) > PHONE_CHARACTERS


@cache
def _built_in_environment() -> jinja2.Environment:
    return _new_environment(None)


def _environment(templates: Path | None) -> jinja2.Environment:
    """Return the environment. Built-in templates are compiled once, but a user's may change."""
    return _built_in_environment() if templates is None else _new_environment(templates)


def _new_environment(templates: Path | None) -> jinja2.Environment:
    loaders: list[jinja2.BaseLoader] = [jinja2.PackageLoader("fairaudit_templates", "report")]
    if templates is not None:
        loaders.insert(0, jinja2.FileSystemLoader(templates, encoding="utf-8-sig"))
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["paths"] = lambda links: {link.text: link.path for link in links}
    environment.tests["long"] = lambda cell: any(len(w) > LONG_WORD for w in str(cell).split())
    environment.tests["wide"] = _too_wide_for_a_phone
    environment.tests["verdict"] = VERDICTS.__contains__
    return environment


@contextmanager
def _blaming(templates: Path | None) -> Iterator[None]:
    """Report an error inside as a fault of the user's templates, if there are any."""
    try:
        yield
    except (jinja2.TemplateError, UnicodeError, TypeError) as error:
        if templates is None:
            raise
        place = (
            f" ({error.name}, line {error.lineno})"
            if isinstance(error, jinja2.TemplateSyntaxError)
            else ""
        )
        raise InputError(f"A template in {templates} cannot be used{place}: {error}") from error


def check_templates(templates: Path | None) -> None:
    """Find a wrong folder or a syntax error before the work starts."""
    if templates is None:
        return
    if not any((templates / part).is_file() for part in PARTS):
        raise InputError(f"The templates folder {templates} has none of {listed(PARTS)}.")
    with _blaming(templates):
        environment = _environment(templates)
        for part in PARTS:
            environment.get_template(part)


def auditors_parts(report: Report, templates: Path | None) -> dict[str, str]:
    """Return the HTML of the letterhead, the auditor's added sections and the footer."""
    with _blaming(templates):
        environment = _environment(templates)
        return {
            part: environment.get_template(f"{part}.html").render(
                report=report, summary=report.summary
            )
            for part in ("letterhead", "sections", "footer")
        }


def first_screen(report: Report) -> str:
    """Return the first section as an HTML fragment, for a notebook to display."""
    images = {
        block.name: data_uri(svg(block))
        for block in report.sections[0].blocks
        if isinstance(block, Chart)
    }
    return _environment(None).get_template("screen.html").render(report=report, images=images)


def drawings_of(report: Report) -> dict[str, str]:
    """Return each chart's SVG, by the chart's name."""
    return {chart.name: svg(chart) for chart in report.charts()}


def html_page(
    report: Report, templates: Path | None, drawings: Mapping[str, str] | None = None
) -> str:
    """Return the whole page. Its charts are drawn, unless `drawings` has them already."""
    check_templates(templates)
    images = {
        name: data_uri(drawing) for name, drawing in (drawings or drawings_of(report)).items()
    }
    with _blaming(templates):
        page = _environment(templates).get_template("page.html")
        return page.render(report=report, summary=report.summary, images=images)
