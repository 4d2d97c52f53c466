import numpy as np
import pytest

from support import SLOPE, codes, corrected, measured, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


def test_a_bias_along_age_fails_age_alone(audited):
    summary = audited.summary
    assert summary["verdict"] == summary["attributes"]["age"]["verdict"] == "fail"
    assert summary["attributes"]["income"]["verdict"] != "fail"
    assert summary["attributes"]["age"]["after"]["verdict"] != "fail"


@pytest.mark.usefixtures("unrounded")
def test_the_curve_is_each_windows_mean_gap_less_the_offset():
    labelled = people().dropna()
    audited = measured(labelled)
    gap = labelled["risk"] - labelled["fair"]
    curve = (
        audited.tree["bias/0"].to_dataset().sel(stage="before").to_dataframe().dropna(subset="bias")
    )
    assert len(curve) == 37 + 31
    for window in curve.itertuples():
        inside = labelled["age"].between(window.x_from, window.x_to)
        assert window.bias == pytest.approx(gap[inside].mean() - gap.mean())
        assert window.lower < SLOPE * (labelled["age"][inside].mean() - 45) < window.upper
    assert audited.summary["offset"]["value"] == pytest.approx(gap.mean())


def test_an_offset_is_a_finding_and_no_bias():
    table = people(rows=3000, labels=3000, slope=0)
    result = measured(table.assign(risk=table["risk"] + 5), tolerance=1)
    assert result.summary["verdict"] == "pass"
    assert "offset" in codes(result)


def test_a_pure_interaction_fails_only_the_pair():
    table = people(rows=3000, labels=3000, slope=0)
    table["risk"] += (
        3 * np.sign(table["age"] - 45) * np.sign(table["income"] - table["income"].median())
    )
    summary = measured(table, tolerance=1).summary
    assert summary["verdict"] == summary["pairs"]["age × income"]["verdict"] == "fail"
    assert all(entry["verdict"] != "fail" for entry in summary["attributes"].values())


def test_a_heap_of_ties_does_not_leave_a_window_too_thin_to_pass():
    table = people(rows=4000, labels=400, slope=0)
    table["income"] = table["income"].clip(*table["income"].quantile([0.33, 0.815]))
    assert measured(table, tolerance=5).summary["attributes"]["income"]["verdict"] == "pass"


def test_a_stretch_without_labels_blocks_a_pass():
    table = people(rows=3000, labels=3000, slope=0)
    result = measured(table.assign(fair=table["fair"].where(table["age"] < 60)), tolerance=5)
    assert result.summary["verdict"] == "inconclusive"
    assert {"regions-without-labels", "labels-do-not-cover"} <= codes(result)


def test_the_default_tolerance_is_a_tenth_of_the_spread_and_is_announced():
    table = people()
    result = measured(table)
    assert result.summary["tolerance"] == {
        "value": pytest.approx(table["risk"].std(ddof=0) / 10),
        "declared": False,
    }
    assert "tolerance-default" in codes(result)


def test_the_labels_needed_settle_most_audits():
    tables = [people(rows=6000, labels=6000, slope=0, seed=seed) for seed in range(8)]
    settled = 0
    for table in tables:
        first = measured(table.assign(fair=table["fair"].head(150)), tolerance=1.2).summary
        assert first["verdict"] == "inconclusive"
        assert 150 < first["labels_needed"] < 6000
        again = table.assign(fair=table["fair"].head(first["labels_needed"]))
        settled += measured(again, tolerance=1.2).summary["verdict"] == "pass"
    assert settled >= 5


def test_clusters_stop_shared_errors_from_looking_like_a_bias():
    table = people(rows=2000, labels=2000, slope=0, noise=0.5)
    table["office"] = (table["age"] * 2).round()
    table["risk"] += np.random.default_rng(1).normal(0, 3, 200)[table["office"].astype(int)]
    assert measured(table, tolerance=0).summary["verdict"] == "fail"
    assert measured(table, tolerance=0, cluster="office").summary["verdict"] == "inconclusive"


def test_inclusion_probabilities_undo_an_uneven_draw():
    table = people(rows=6000, labels=6000)
    table["chance"] = np.where(table["age"] > 45, 0.4, 0.05)
    table["fair"] = table["fair"].where(np.random.default_rng(1).random(6000) < table["chance"])
    naive, weighted = measured(table), measured(table, inclusion_probability="chance")
    assert (table["risk"] - table["fair"]).mean() > 2
    assert weighted.summary["offset"]["lower"] < 0 < weighted.summary["offset"]["upper"]
    assert "labels-unrepresentative" in codes(naive) - codes(weighted)


@pytest.mark.parametrize(
    ("code", "labels", "reference"),
    [
        ("too-few-labels", 20, lambda truth: truth),
        ("labels-disagree-with-reference", 200, lambda truth: truth + 6),
    ],
)
def test_doubtful_evidence_is_a_coded_finding(audited, code, labels, reference):
    table = people(labels=labels)
    assert code in codes(measured(table, reference=reference(table["truth"]))) - codes(audited)


@pytest.mark.parametrize("has_reference", [True, False])
@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.leaves_out()
def test_what_is_supplied_decides_what_is_done(has_labels, has_reference):
    table = people(rows=300, labels=100 * has_labels)
    result = corrected(table, reference=table["truth"] if has_reference else None, tolerance=1)
    summary = result.summary
    assert summary["verdict"] == ("fail" if has_labels else "not-assessed")
    assert summary["correction"]["recommended"] == has_labels
    assert result.corrected["corrected"].notna().all() == (has_labels or has_reference)
    assert result.corrected["lower"].notna().all() == has_labels
    assert ("correction-unverified" in codes(result)) == (has_reference and not has_labels)
    for bound in summary["theorem"].values():
        assert bound["status"].startswith("holds") == (has_labels and has_reference)
    result.save("audit")


@pytest.mark.parametrize(("far_gaps", "unseen"), [([100], 75), ([100, 90], 90)])
def test_the_ceiling_is_a_dirichlet_bootstrap_with_one_unseen_label(rng, far_gaps, unseen):
    table = people(2000, 2000, slope=0, noise=0.1).assign(part=np.repeat(range(10), 200))
    table.loc[: len(far_gaps) - 1, "risk"] += far_gaps
    result = measured(table, attributes=[], groups="part", real=list(table["fair"][:2]))
    ceiling = result.summary["largest_bias"]["upper"]
    means = rng.dirichlet(np.ones(201), 40_000)[:, : len(far_gaps) + 1] @ [*far_gaps, unseen]
    assert ceiling == pytest.approx(0.9 * np.quantile(means, 0.95), rel=0.03)
