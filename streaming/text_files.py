"""Reading the text files that users write: configs, hotword lists and manifests."""

import io
import json
from pathlib import Path

from draftline.streaming.errors import OptionError


def read_text(path: Path) -> str:
    """A file's text, whichever Unicode encoding and line ends it was saved with."""
    try:
        data = path.read_bytes()
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise OptionError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise OptionError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]
