"""A test that does not run turns the suite red, under the project's own pytest settings."""

from pathlib import Path

import pytest

from support import ROOT, python

PASSING = "import pytest\n\ndef test_passing(): pass\n"
NOT_RUN = {
    "marked": "@pytest.mark.skipif(True, reason='not here')\ndef test_it(): pass",
    "in the test": "def test_it(): pytest.skip('not here')",
    "whole file": "pytest.importorskip('a_package_that_is_missing')",
    "expected to fail": "@pytest.mark.xfail\ndef test_it(): assert False",
    "no parameters": "@pytest.mark.parametrize('study', [])\ndef test_it(study): pass",
}


def suite_with(source):
    Path("test_passing.py").write_text(PASSING)
    Path("test_other.py").write_text(f"import pytest\n\n{source}\n")
    settings = ["-c", ROOT / "pyproject.toml", "--rootdir", ROOT, "-p", "no:cacheprovider"]
    return python("-m", "pytest", *settings, "--noconftest", "test_passing.py", "test_other.py")


def test_a_suite_in_which_everything_runs_is_green():
    done = suite_with("def test_it(): pass")
    assert (done.code, "2 passed" in done.out) == (0, True)


@pytest.mark.parametrize("way", NOT_RUN)
def test_a_test_that_does_not_run_turns_the_suite_red(way):
    done = suite_with(NOT_RUN[way])
    assert done.code in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED)
    why = "Empty parameter set" if way == "no parameters" else "No test may be skipped"
    assert why in done.out
