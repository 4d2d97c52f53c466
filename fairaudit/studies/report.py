"""A study's report: every method's error, beside the paper's figures where it prints any."""

import pandas as pd
import xarray as xr

from fairaudit.contract.blocks import Block, Report, Section, Table, Text, bullets, facts, filled
from fairaudit.contract.wording import count, counted
from fairaudit.reports.audit.filing import components_table
from fairaudit.reports.wording import options_text
from fairaudit.studies import charts
from fairaudit.studies.cube import NEEDS, StudyDescription
from fairaudit.studies.tables import means, scenario_tables, share_text

MOST_SCATTERS = 12
QUICK = "This is the quick size. It shows that the study runs, but its numbers mean little."
METHOD = (
    "MSE is the mean squared error against the true fair score: on the rows that were fitted "
    "(train), and on a fresh set (test). W1 is the distance of the fitted rows from the reference. "
    "No method sees the truth, and the reference is sorted before any does."
)
ONE_SEED = "Every number comes from one seed."
SEVERAL_SEEDS = (
    "Where a method has several seeds, its errors are their mean, and ± gives their standard "
    "deviation. Loss curves and scatters are of the first seed."
)
DEFAULT = (
    'The method "default" is an audit\'s full fit when no component is named: a local estimate, '
    "refined by a Gaussian process on the labels and the reference."
)


def _notes(study: StudyDescription, seeds: int) -> list[Text]:
    notes = [QUICK] if study.quick else []
    notes.append(f"{METHOD} {SEVERAL_SEEDS if seeds > 1 else ONE_SEED}")
    if "default" in study.training:
        notes.append(DEFAULT)
    return [Text(note) for note in [*notes, *study.notes]]


def _steps_run(cube: xr.Dataset) -> Table:
    steps = cube["step"].fillna(0).max([d for d in cube["step"].dims if d != "method"]).to_series()
    rows = [[str(method), count(most)] for method, most in steps.items() if most]
    return Table(["Method", "Epochs"], rows, "The most epochs that were run in one fit")


def _remark(method: str, share: float, note: str) -> str:
    where = f"at {share_text(share)} labels"
    if note.startswith(NEEDS):
        return f"{method} does not apply to this scenario {where}, and is left out: it {note}."
    return f"{method} reports the finding {note} {where}."


def _scenario(
    index: int,
    cube: xr.Dataset,
    study: StudyDescription,
    all_rows: pd.DataFrame,
    colours: charts.Colours,
) -> Section:
    scenario, name = str(cube["scenario"].values[index]), f"scenario-{index}"
    rows = all_rows[all_rows["scenario"] == scenario]
    published = [entry for entry in study.published if entry.scenario == scenario]
    blocks: list[Block] = []
    if len(rows):
        losses, scatters = charts.run_charts(name, cube.isel(scenario=index), rows, colours)
        blocks += [
            *scenario_tables(rows, published),
            *charts.error_charts(name, rows, published, colours),
            *losses,
            *scatters[: MOST_SCATTERS // min(cube.sizes["scenario"], 3)],
        ]
    remarks = [
        _remark(method, share, text)
        for where, method, share, text in study.remarks
        if where == scenario
    ]
    if remarks:
        blocks += [Text("Remarks:"), *bullets(remarks)]
    return Section(name, scenario, blocks)


def study_report(cube: xr.Dataset) -> Report:
    """Return the blocks of a study's report."""
    study, rows = StudyDescription.model_validate_json(cube.attrs["study"]), means(cube)
    training = [
        (method, options_text({key: value for key, value in settings.items() if value is not None}))
        for method, settings in study.training.items()
    ]
    colours = charts.colours_of(cube["method"].values.tolist())
    seeds = cube.sizes["seed"]
    opening: list[Block] = [
        *_notes(study, seeds),
        _steps_run(cube),
        *charts.overview(rows, colours),
    ]
    sections = [
        Section("method", "What was measured", opening),
        *(_scenario(index, cube, study, rows, colours) for index in range(cube.sizes["scenario"])),
        Section("provenance", "Provenance", [facts(training), components_table(study.components)]),
    ]
    up_to = "up to " if rows["seeds"].nunique() > 1 else ""
    subtitle = f"fairaudit {study.version} · {up_to}{counted(seeds, 'seed')}"
    return Report(study.title, subtitle, filled(sections))
