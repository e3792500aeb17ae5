"""The model that the flags name, in a form that another machine can load."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from draftline.frontends.console.flags import LOAD_FLAGS, session_options
from draftline.streaming.options import Options
from draftline.streaming.presets import load_config

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer


@dataclass(frozen=True, slots=True)
class Model:
    arguments: dict[str, Any]
    """For `Recognizer.load`. A config has been read into them, so that only this machine needs the file."""

    @classmethod
    def from_flags(cls, args: argparse.Namespace) -> Self:
        given = {flag: value for flag in LOAD_FLAGS if (value := getattr(args, flag)) is not None}
        config = load_config(given.pop("config")) if "config" in given else {}
        arguments = {"threads": 1, **config, **given, **session_options(args)}
        Options().updated({key: value for key, value in arguments.items() if key not in LOAD_FLAGS})
        for key in ("model", "drafter", "speaker_model"):
            if key in arguments and (path := Path(arguments[key])).exists():
                arguments[key] = os.path.abspath(path)  # noqa: PTH100
        return cls(arguments)

    @property
    def resources(self) -> dict[str, Any]:
        """What Ray sets aside for each copy."""
        on_gpu = self.arguments.get("device", "cpu").startswith("cuda")
        return {"num_cpus": self.arguments["threads"], "num_gpus": int(on_gpu)}

    def load(self) -> Recognizer:
        from draftline.streaming.recognizer import Recognizer

        return Recognizer.load(**self.arguments)
