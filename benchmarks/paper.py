"""The paper's four studies at full size, as the tables of docs/paper.md."""

from dataclasses import replace

import numpy as np

from benchmarks import harness, studies
from fairaudit.contract.wording import number
from fairaudit.studies.cell import run_cell
from fairaudit.studies.config import cells_of, read_study
from fairaudit.studies.scenarios import periods_of

NETWORK = "paper's network"
DEGREE = 5  # of the plain regression's polynomial
LATER = 100  # is added to each seed, to check the default on other draws than the study's


def study_of(name, args):
    """The study's settings, its cells and its cube."""
    study, overrides = read_study(name, args.quick, {})
    return study, cells_of(study, overrides), studies.run(name, study, overrides, args)


def printed(study, scenario, share):
    for entry in study.published:
        if (entry.scenario, entry.label_share) == (scenario, share):
            errors = (entry.error(split) for split in ("train", "test"))
            return " / ".join(f"{number(m)} ± {number(d)}" if d else number(m) for m, d in errors)
    return ""


def plain_regression(cell):
    """The training error of a fit that ignores the instruments."""
    (period,) = periods_of(cell.generator, cell.seed)
    attribute = period.case.attributes[:, 0]
    fitted = np.polynomial.Polynomial.fit(attribute, period.case.score, DEGREE)(attribute)
    return np.mean((fitted - period.truth) ** 2)


def instruments(cells, cube):
    rows = []
    for scenario in cube["scenario"].values:
        if "instruments" in scenario:
            drawn = [c for c in cells if (c.scenario, c.method) == (scenario, "uncorrected")]
            raw = cube["train_mse"].sel({"scenario": scenario, "method": "uncorrected"})
            plain = [plain_regression(cell) for cell in drawn]
            landweber = studies.train_and_test(cube, scenario, "iv-landweber", 0)
            rows.append([scenario, *map(studies.mean_and_deviation, (raw, plain)), landweber])
    columns = ["Design", "Uncorrected, train", "Plain regression, train", "`iv-landweber`"]
    harness.print_table(columns, rows)


def figure_rows(study, cube, scenario):
    for share in cube["label_share"].values:
        errors = [studies.train_and_test(cube, scenario, m, share) for m in ("default", NETWORK)]
        w1 = cube["w1"].sel({"scenario": scenario, "method": NETWORK, "label_share": share}).mean()
        paper = printed(study, scenario, share)
        yield [f"`{scenario}`", f"{100 * share:g}%", paper, *errors, number(float(w1), 2)]


def figures(study, cube, scenarios):
    rows = [row for scenario in scenarios for row in figure_rows(study, cube, scenario)]
    columns = ["Scenario", "Labels", "The paper prints", "Default", "The paper's network", "Its W1"]
    harness.print_table(columns, rows)


def one_attribute(args):
    study, cells, cube = study_of("paper-1d", args)
    instruments(cells, cube)
    figures(study, cube, ["paper-1d"])


def two_attributes(args):
    study, _, cube = study_of("paper-2d", args)
    figures(study, cube, cube["scenario"].values)
    by_seed = cube["train_mse"].loc["paper-norm", "default", 0, :, 1].values
    print("The default on paper-norm without labels:", *(number(e, 2) for e in by_seed), "\n")


def table_1(args):
    study, cells, cube = study_of("paper-table1", args)
    rows, scenario = [], "paper-oscillating"
    for share in cube["label_share"].values:
        defaults = [cell for cell in cells if (cell.method, cell.label_share) == ("default", share)]
        later = [run_cell(replace(cell, seed=LATER + cell.seed)).periods[0] for cell in defaults]
        errors = zip(*((period.train_mse, period.test_mse) for period in later), strict=True)
        rows.append(
            [
                f"{100 * share:g}%",
                printed(study, scenario, share),
                studies.train_and_test(cube, scenario, NETWORK, share),
                studies.train_and_test(cube, scenario, "default", share),
                " / ".join(map(studies.mean_and_deviation, errors)),
            ]
        )
    columns = ["Labels", "The paper prints", "The paper's network", "Default"]
    harness.print_table([*columns, f"Default, on seeds from {LATER}"], rows)


def drift(args):
    study, _, cube = study_of("paper-drift", args)
    (share,), rows = study.label_shares, []
    for scenario in cube["scenario"].values:
        for period in cube["period"].values:
            errors = [
                studies.train_and_test(cube, scenario, method, share, period)
                for method in ("default", NETWORK)
            ]
            rows.append([f"`{scenario}`", period, *errors])
    harness.print_table(["Scenario", "Period", "Default", "The paper's network"], rows)


TABLES = {
    "paper-1d": one_attribute,
    "paper-2d": two_attributes,
    "paper-table1": table_1,
    "paper-drift": drift,
}

if __name__ == "__main__":
    parser = studies.parser_of(__doc__)
    parser.add_argument("--only", choices=TABLES, help="run one study, and print its tables")
    args = parser.parse_args()
    for name in [args.only] if args.only else TABLES:
        TABLES[name](args)
