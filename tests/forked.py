"""Commands in processes of their own, for tests that kill them or let them race.

Each is forked from a server that has imported the product once, and has done nothing else.
"""

import multiprocessing
import os
import pkgutil
import signal
from unittest import mock

from fairaudit.cli.main import run

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    [
        *("fairaudit.cli.stored", "fairaudit.reviews.full_run", "fairaudit.reports.drawing.as_svg"),
        *("dask.array", "nbformat", "scipy.optimize"),
    ]
)


def _exit_codes(function, *calls):
    processes = [SERVER.Process(target=function, args=arguments) for arguments in calls]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def race(*commands):
    """Run the commands all at once, and return their exit codes."""
    return _exit_codes(run, *([command.split()] for command in commands))


def _run_and_die(moment, command):
    real = pkgutil.resolve_name(moment)

    def and_die(*given):
        real(*given)
        os.kill(os.getpid(), signal.SIGKILL)

    with mock.patch(moment, and_die):
        run(command.split())


def killed(moment, command):
    """Run a command that dies without any clean-up once the function `moment` returns.

    Returns its exit code.
    """
    return _exit_codes(_run_and_die, (moment, command))[0]
