"""Named presets, and users' own config files in the same form."""

import os
import tomllib
from pathlib import Path
from typing import Any

from draftline.streaming.errors import OptionError
from draftline.streaming.options import OPTION_NAMES, TUNING_NAMES, Options, reject_unknown
from draftline.streaming.text_files import read_text

PRESETS = Path(__file__).parents[1] / "configs"
MODEL_KEYS = ("model", "drafter", "language", "precision")


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_config(name_or_path: str | os.PathLike[str]) -> dict[str, Any]:
    """A preset's or a TOML file's settings, checked: any of `MODEL_KEYS` and of the session options."""
    path = _locate(os.fspath(name_or_path))
    text = read_text(path)
    try:
        config = _flattened(tomllib.loads(text))
        reject_unknown(config, (*MODEL_KEYS, *OPTION_NAMES), "key", also=TUNING_NAMES)
        for key in MODEL_KEYS:
            if not isinstance(config.get(key, ""), str):
                raise OptionError(f"{key} must be text in quotes, not {config[key]!r}")
        Options().updated({key: value for key, value in config.items() if key not in MODEL_KEYS})
    except (tomllib.TOMLDecodeError, OptionError) as error:
        raise OptionError(f"{path}: {error}") from error
    for key in ("model", "drafter"):
        # A model that is kept beside its config must be found from any working directory.
        if path.parent != PRESETS and config.get(key) and (path.parent / config[key]).exists():
            config[key] = str(path.parent / config[key])
    return config


def _flattened(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `ssd.candidates = 3` as a table."""
    groups = {name.partition(".")[0] for name in TUNING_NAMES}
    tables = {key: value for key, value in table.items() if key in groups and isinstance(value, dict)}
    plain = {key: value for key, value in table.items() if key not in tables}
    return plain | {f"{group}.{key}": value for group, keys in tables.items() for key, value in keys.items()}


def _locate(name: str) -> Path:
    if name in preset_names():
        return PRESETS / f"{name}.toml"
    path = Path(name).expanduser()
    if not path.exists() and not path.suffix and path.name == name:
        reject_unknown([name], preset_names(), "preset")
    return path
