"""Takes a page's steps in order, in one interpreter, so that torch is loaded once for the page.

It is started as `python reader.py STEPS SITE` in the page's folder. It stops at the first step
that fails, and fails too if any part of fairaudit was imported from outside the folder SITE.
"""

import argparse
import json
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from unittest import mock

from fairaudit.cli.main import main

PACKAGES = ("fairaudit", "fairaudit_plugins", "fairaudit_templates")
PARSE = argparse.ArgumentParser.parse_args

# All of a page's Python blocks share one namespace, as the cells of a notebook do.
session = sys.modules["page"] = ModuleType("page")


def python(code):
    exec(code, vars(session))


def fairaudit(code):
    with mock.patch.object(sys, "argv", shlex.split(code, comments=True)):
        main()


def shell(code):
    sys.exit(subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code]).returncode)


def _parse_and_stop(parser):
    PARSE(parser)
    sys.exit(0)


def benchmark_arguments(code):
    """Import the benchmark and have it read its arguments, but measure nothing."""
    module, *arguments = shlex.split(code)[2:]
    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", _parse_and_stop),
        mock.patch.multiple(sys, argv=[module, *arguments], path=[str(Path.cwd()), *sys.path]),
    ):
        runpy.run_module(module, run_name="__main__")


RUNNERS = {runner.__name__: runner for runner in (python, fairaudit, shell, benchmark_arguments)}


def take(step):
    print(f"--- {step['place']}", step["code"], sep="\n", flush=True)
    status = 0
    try:
        RUNNERS[step["runner"]](step["code"])
    except SystemExit as stop:
        status = stop.code or 0
    if status not in step["exit_codes"]:
        sys.exit(f"{step['place']}: exit code {status} from {step['code']}")


def require_imports_from(site):
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in PACKAGES and not Path(module.__file__).is_relative_to(site):
            sys.exit(f"{name} came from {module.__file__}, and not from the wheel.")


if __name__ == "__main__":
    for step in json.loads(Path(sys.argv[1]).read_text()):
        take(step)
    require_imports_from(sys.argv[2])
