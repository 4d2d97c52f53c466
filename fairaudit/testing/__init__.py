"""Conformance checks for components, usable from pytest:

@pytest.mark.parametrize("check", checks_for("my-component"), ids=str)
def test_conforms(check):
    check()
"""

from fairaudit.testing.suite import Check, checks_for

__all__ = ["Check", "checks_for"]
