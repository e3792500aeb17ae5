"""Shared recordings and system programs, which CI must have and a user's machine may lack."""

import json
import os
import shutil
from pathlib import Path

import pytest
import soundfile
import soxr

SHARED = Path(__file__).resolve().parents[2] / "shared"
WAV2VEC2 = "facebook/wav2vec2-base-960h"


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        unavailable(f"needs ../shared/{relative}")
    return path


def program(name):
    return shutil.which(name) or unavailable(f"needs the program {name}")


def manifest(name):
    """The rows of a speech set, with `audio` as a path."""
    folder = shared(f"speech/{name}")
    rows = map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())
    return [{**row, "audio": folder / row["audio"]} for row in rows]


def read_audio(path, rate=16000):
    samples, native_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples.mean(1), native_rate, rate) if native_rate != rate else samples.mean(1)
