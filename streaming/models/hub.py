"""Model files from a folder or from Hugging Face."""

import json
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors.torch import load_file

from draftline.streaming.errors import ModelError
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.nn.weights import Weights


def model_file(source: str, *names: str) -> Path:
    """The first of `names` that the model has. A file already downloaded needs no network."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise ModelError(f"{source} has no {' or '.join(names)}")
    if folder.is_absolute() or source.startswith(".") or source.count("/") != 1:
        raise ModelError(f"{source} is neither a folder nor a model name such as openai/whisper-small")
    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(source, name), str):
                return Path(cached)
        return _download(source, names)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot download {names[0]} from https://huggingface.co/{source} ({cause}). "
            "Check the name and the network, or fetch the model by hand and pass its folder"
        ) from error


def _download(source: str, names: tuple[str, ...]) -> Path:
    try:
        return Path(hf_hub_download(source, names[0]))
    except RemoteEntryNotFoundError:
        if len(names) == 1:
            raise
        return _download(source, names[1:])


def model_json(source: str, name: str) -> dict[str, Any]:
    path = model_file(source, name)
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON: {error}") from error
    return content


def model_weights(source: str, runtime: Runtime) -> Weights:
    path = model_file(source, "model.safetensors", "pytorch_model.bin")
    try:
        tensors = (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except Exception as error:
        raise ModelError(f"cannot read {path} ({error}): delete it and fetch it again") from error
    return Weights(tensors, path, runtime)
