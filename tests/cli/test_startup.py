import pytest

from support import FLAGS, people, python

LOADED = """
import sys
from fairaudit.cli.main import run
try:
    run(sys.argv[1:])
finally:
    print("loaded:", *sorted({"torch", "xarray"} & set(sys.modules)))
"""


@pytest.mark.parametrize(
    ("command", "loaded"),
    [
        ("--help", "loaded:"),
        ("audit --help", "loaded:"),
        ("plugins", "loaded:"),
        (f"audit people.csv {FLAGS} --reference people.csv --no-correct", "loaded: xarray"),
        ("report SAVED -o again", "loaded: xarray"),
    ],
)
def test_a_command_loads_only_what_it_needs(saved, command, loaded):
    people().to_csv("people.csv")
    done = python("-c", LOADED, *(saved if word == "SAVED" else word for word in command.split()))
    assert (done.code, done.out.splitlines()[-1]) == (0, loaded)
