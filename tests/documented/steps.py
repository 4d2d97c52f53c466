"""How each kind of example is run. A block that nothing here can run is an error."""

import re
import tomllib
from dataclasses import dataclass

import yaml

from documented import stand_ins
from documented.pages import INDENTED, INLINE, examples_in
from support import ROOT

NOT_CODE = ("text", "math")  # the languages of output, layouts and formulas
DONE_OR_TRIPPED = (0, 3)  # A scheduled review has also done its job if it trips its gate.
CRON_LINE = re.compile(r"(?:[\d*,/-]+ +){5}(.+)")
LOOKS_LIKE_CODE = re.compile(
    r"^(?:(?:fairaudit|pip|make|python|import|from|with|for) |\w+ = \w+\.[\w.]+\()", re.MULTILINE
)


class UnrunnableError(Exception):
    def __init__(self, example, reason):
        super().__init__(f"{example.place}: {reason}")


@dataclass(frozen=True)
class Step:
    """`runner` names the function of reader.py that is given the `code`."""

    place: str
    runner: str
    code: str
    exit_codes: tuple[int, ...] = (0,)


def _saving(place, file, text):
    code = f"mkdir -p \"$(dirname '{file}')\"\ncat > '{file}' <<'END'\n{text}\nEND"
    return Step(place, "shell", code)


def _is_plain_fairaudit(command):
    return command.startswith("fairaudit ") and not re.search(r"[|&;<>$*`]", command)


def _commands(example):
    """Each line must exit with 0, or with the code in its comment `# exits with N`.

    A block of nothing but fairaudit's commands needs no new interpreters. Any other gets a shell.
    """
    lines = [line for line in example.code.replace("\\\n", "").splitlines() if line.strip()]
    runner = "fairaudit" if all(map(_is_plain_fairaudit, lines)) else "shell"
    for line in lines:
        stated = re.search(r"# exits with (\d+)", line)
        yield Step(example.place, runner, line, (int(stated[1]) if stated else 0,))


def _saved_for_later(example, later):
    if not any(example.file in block.code for block in later if block.language != INLINE):
        raise UnrunnableError(example, f"no later block runs {example.file}.")
    return _saving(example.place, example.file, example.code)


def _config(example, earlier, later):
    if "project" in tomllib.loads(example.code):
        python_blocks = [block.code for block in earlier if block.language == "python"]
        name, files = stand_ins.plugin_package(example.code, python_blocks)
        yield from (_saving(example.place, file, text) for file, text in files.items())
        yield Step(example.place, "shell", f"pip install ./{name}\nfairaudit plugins check {name}")
        return
    if example.file is None:
        raise UnrunnableError(example, "name this config's file in the paragraph before it.")
    yield _saved_for_later(example, later)


def _cron_lines(example):
    """cron gives a command little of an environment. The page's folder stands for the server's."""
    for line in example.code.splitlines():
        if not (scheduled := CRON_LINE.fullmatch(line)):
            raise UnrunnableError(example, f"{line!r} is no schedule with a command.")
        command = re.sub(r"^cd /\S+", "cd .", scheduled[1])
        code = f"env -i PATH=/usr/bin:/bin OMP_NUM_THREADS=1 sh <<'END'\n{command}\nEND"
        yield Step(example.place, "shell", code, DONE_OR_TRIPPED)


def _workflow(example):
    """The `run` steps of a GitHub Actions workflow, as shell in a repository of their own."""
    yield Step(example.place, "shell", stand_ins.REPOSITORY)
    for job in yaml.safe_load(example.code)["jobs"].values():
        for script in (step["run"] for step in job["steps"] if "run" in step):
            for variable, value in stand_ins.WORKFLOW_VARIABLES.items():
                script = script.replace(variable, value)
            exit_codes = DONE_OR_TRIPPED if script.startswith("fairaudit review") else (0,)
            yield Step(example.place, "shell", f"cd {stand_ins.WORKSPACE}\n{script}", exit_codes)


def _mention(example):
    """A command in a sentence may be partial or take hours, so only its words are checked."""
    if re.match(r"fairaudit [a-z-]", example.code):
        yield Step(example.place, "fairaudit", f"{example.code} --help")
    elif example.code.startswith("python -m benchmarks."):
        yield Step(example.place, "benchmark_arguments", example.code)
    elif example.code.startswith("make "):
        yield Step(example.place, "shell", f"{example.code} --dry-run")
    elif extra := re.fullmatch(r'pip install "\.\[([a-z]+)\]"', example.code):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        if extra[1] not in project["optional-dependencies"]:
            raise UnrunnableError(example, f"there is no extra {extra[1]!r}.")


def steps_of(page):
    examples = list(examples_in(page))
    for at, example in enumerate(examples):
        if example.language == "sh":
            yield from _commands(example)
        elif example.language == "python" and (example.file or "").endswith(".py"):
            yield _saved_for_later(example, examples[at + 1 :])
        elif example.language == "python":
            yield Step(example.place, "python", example.code)
        elif example.language == "toml":
            yield from _config(example, examples[:at], examples[at + 1 :])
        elif example.language == "crontab":
            yield from _cron_lines(example)
        elif example.language == "yaml":
            yield from _workflow(example)
        elif example.language == INLINE:
            yield from _mention(example)
        elif example.language == INDENTED:
            if LOOKS_LIKE_CODE.search(example.code):
                raise UnrunnableError(example, "put this code in a fence that names its language.")
        elif example.language not in NOT_CODE:
            reason = f"nothing runs a block of {example.language!r}. If it is no code, say `text`."
            raise UnrunnableError(example, reason)
