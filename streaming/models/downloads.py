"""Fetch one file over HTTP."""

from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

TIMEOUT_S = 30
_BLOCK_BYTES = 1 << 20


def fetch(address: str, target: Path) -> None:
    with urlopen(address, timeout=TIMEOUT_S) as response, target.open("wb") as file:
        size = response.length
        with tqdm(desc=target.name, total=size, unit="B", unit_scale=True, disable=None) as progress:
            while block := response.read(_BLOCK_BYTES):
                progress.update(file.write(block))
        if size is not None and file.tell() < size:
            raise ConnectionError(f"the connection closed after {file.tell()} of {size} bytes")
