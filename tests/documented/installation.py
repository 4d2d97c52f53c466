"""The wheel, installed outside the checkout, and a place in which to follow a page with it."""

import json
import os
import subprocess
import sysconfig
import venv
from dataclasses import asdict
from pathlib import Path

from documented import stand_ins
from documented.steps import steps_of
from support import ROOT, STARTUP, Finished, python

READER = Path(__file__).with_name("reader.py")
# pip finds all that it needs installed already, and never asks an index.
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
NOT_INHERITED = ("PYTHONPATH", "VIRTUAL_ENV", "PYTEST_", "MAKE", "MFLAGS", "GIT_", "MLFLOW_")


def install_wheel(folder):
    """Build the wheel, install it without its dependencies, and return where it went."""
    built = python("-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    assert built.code == 0, built.err
    (wheel,) = folder.glob("*.whl")
    done = python("-m", "pip", "install", "--no-deps", "--no-index", "-t", folder / "site", wheel)
    assert done.code == 0, done.err
    return folder / "site"


def _create_environment(folder, site):
    """A virtual environment that has the wheel, and borrows the dependencies from ours.

    A folder that a .pth file names does not have its own .pth files read, so an editable
    installation of the checkout stays out of sight. What a page installs stays in `folder`.
    """
    venv.create(folder, symlinks=True)
    borrowed = [site, sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "wheel.pth").write_text("".join(f"{path}\n" for path in borrowed))
    interpreter = folder / "bin" / "python"
    for name, start in {"fairaudit": site / "bin" / "fairaudit", "pip": "-m pip"}.items():
        stand_ins.write_script(folder / "bin" / name, f'exec "{interpreter}" {start} "$@"')


def follow(page, site, folder, **variables):
    """Run every example of `page` in `folder`. `variables` are added to the environment."""
    steps, environment = folder / "steps.json", folder / ".venv"
    steps.write_text(json.dumps([asdict(step) for step in steps_of(page)]))
    _create_environment(environment, site)
    stand_ins.lay_out_clone(folder)
    inherited = {key: text for key, text in os.environ.items() if not key.startswith(NOT_INHERITED)}
    path = {"PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    path["PYTHONPATH"] = str(STARTUP.parent)
    done = subprocess.run(
        [environment / "bin" / "python", "-P", READER, steps, site],
        cwd=folder,
        env=inherited | path | OFFLINE | stand_ins.variables(folder) | variables,
        capture_output=True,
        text=True,
    )
    return Finished(done.returncode, done.stdout, done.stderr)
