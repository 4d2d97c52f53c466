import pytest


@pytest.fixture(scope="session")
def executed_notebooks():
    """The notebooks that tests have run in this process, which the site need not run again."""
    return []
