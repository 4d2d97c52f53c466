"""TOML configs. Paths in one are relative to the file itself."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairaudit.errors import InputError

PATH_KEYS = ("data", "labels", "reference", "output", "history", "templates", "model")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"The config {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"The config {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        line_number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[
            int(line_number[1]) - 1 if line_number else -1
        ]  # its repr shows invisible characters
        raise InputError(
            f"The config {path} is not valid TOML: {error}: {line!r:.120}. TOML needs plain "
            "spaces, straight quotes around text, and 'single' ones around a Windows path."
        ) from None


def with_paths(
    values: Mapping[str, Any], folder: Path, period: str | None = None
) -> dict[str, Any]:
    """Anchor the paths at `folder`, and put the period where they say {period}."""

    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return [anchored(item) for item in value]
        if not isinstance(value, str):
            return value
        text = value if period is None else value.replace("{period}", period)
        return folder.absolute() / Path(text).expanduser()

    return {key: anchored(value) if key in PATH_KEYS else value for key, value in values.items()}


def read_config(path: Path) -> dict[str, Any]:
    """Read a config, with its paths anchored at its folder."""
    return with_paths(read_toml(path), path.parent)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _combined(first: Any, second: Any) -> Any:
    """Return two values of one option as one. Tables are merged, and others are listed."""
    if first == second:
        return first
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {
            key: _combined(first.get(key, value), value) for key, value in second.items()
        }
    return [*_as_list(first), *_as_list(second)]


def parsed_options(assignments: list[str]) -> dict[str, dict[str, Any]]:
    """Parse `--set gaussian.sigma=5` to {"gaussian": {"sigma": 5}}. Values are TOML, or text.

    An option that is set twice gets both values, as a list. One that takes no list is then refused.
    """
    options: dict[str, dict[str, Any]] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        component, _, option = key.strip().rpartition(".")
        if not (equals and component and option):
            raise InputError(f"--set {assignment!r} should look like gaussian.sigma=5.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        earlier = options.setdefault(component, {})
        earlier[option] = _combined(earlier.get(option, value), value)
    return options


def merged_options(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge components' options. Later layers win, option by option."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, options in layer.items():
            both_tables = isinstance(options, Mapping) and isinstance(merged.get(name), Mapping)
            merged[name] = {**merged[name], **options} if both_tables else options
    return merged


def merged_settings(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two configs, of which the second wins.

    Tables are merged key by key, and components' options one by one.
    """
    values = merged_options(first, second)
    if all(isinstance(layer.get("options"), Mapping) for layer in (first, second)):
        values["options"] = merged_options(first["options"], second["options"])
    return values
