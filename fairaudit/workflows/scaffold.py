"""`fairaudit plugins new`: a plugin package from the templates."""

import re
from pathlib import Path

import jinja2

from fairaudit import atomic
from fairaudit.contract.records import SPECS, plural
from fairaudit.errors import InputError, suggestion
from fairaudit.registry import RESERVED_NAMES, discover


def new_plugin(name: str, kind: str, folder: Path) -> list[str]:
    """Write the package, and return the commands that use its component."""
    if kind not in SPECS:
        raise InputError(f"There is no kind {kind!r}. {suggestion(kind, SPECS)}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(f"{name!r} cannot name a plugin: use letters, digits and hyphens.")
    built_in = [entry.spec.name for entry in discover([]).entries]
    if name.lower() in (*RESERVED_NAMES, *built_in, "toolkit", "plugins", "templates"):
        raise InputError(f"fairaudit itself uses the name {name!r}. Choose another.")
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise InputError(f"{folder} exists. Name a new folder with -o.")
    words = re.split("[-_]", name.lower())
    package = "_".join(
        words if words[0] == "fairaudit" and len(words) > 1 else ["fairaudit", *words]
    )
    commands = [f"fairaudit simulate {name if kind == 'generator' else 'population'} -o trial"]
    flag = "" if kind == "generator" else f" --{kind} {name}"
    commands.append(f"fairaudit audit --config trial/audit.toml -o trial-audit{flag}")
    values = {
        "name": name,
        "kind": kind,
        "hook": f"fairaudit_{plural(kind)}",
        "package": package,
        "use": commands,
        "spec": SPECS[kind].__name__,
    }
    values["cls"] = "".join(word.capitalize() for word in words) + kind.capitalize()
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{package}/__init__.py": "hooks.py",
        f"{package}/{kind}.py": f"{kind}.py",
        f"tests/test_{package}.py": "test.py",
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairaudit_templates", "plugin"),
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    with atomic.whole_folder(folder, False, "pyproject.toml") as staged:
        for path, template in files.items():
            (staged / path).parent.mkdir(exist_ok=True)
            text = environment.get_template(f"{template}.jinja").render(values)
            (staged / path).write_text(text, encoding="utf-8")
    return commands
