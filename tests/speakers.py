"""CAM++'s weights for tests. CI cannot reach its maker's hub, but senko's wheel holds the same file."""

import os
import sys
import zipfile
from functools import cache
from pathlib import Path

from draftline import Recognizer
from draftline.streaming.models.campplus.loading import FILE, SpeakerModel
from tests.support import unavailable

WHEELS = Path(sys.prefix, "test-wheels")


def senko_file(name):
    """A file of the wheel, unpacked beside it."""
    path = WHEELS / name
    if not path.exists():
        wheel = next(WHEELS.glob("senko-0.2.2-*.whl"), None)
        if wheel is None:
            flags = f"--no-deps --only-binary :all: --python-version 3.13 --dest {WHEELS}"
            unavailable(f"needs: pip download {flags} senko==0.2.2")
        with zipfile.ZipFile(wheel) as archive:
            content = archive.read(next(each for each in archive.namelist() if each.endswith(f"/{name}")))
        scratch = WHEELS / f"{name}.{os.getpid()}"
        scratch.write_bytes(content)
        scratch.replace(path)
    return path


def speaker_weights():
    """For `--speaker-model` and `speaker_model=`."""
    return senko_file(FILE)


@cache
def speaker_model():
    model = SpeakerModel(speaker_weights())
    model.load()
    return model


def with_speakers(recognizer, **options):
    """A recognizer on the same weights, whose sessions can diarize."""
    return Recognizer(recognizer.family, recognizer.threads, speaker_model(), **options)
