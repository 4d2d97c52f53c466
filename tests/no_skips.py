"""A pytest plugin that fails whatever is skipped or expected to fail, since that tests nothing."""

import pytest


def _failed_if_skipped(report):
    if report.skipped:
        reason = vars(report).pop("wasxfail", None)
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped: {report.longrepr if reason is None else reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))
