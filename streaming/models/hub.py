"""Model files from a folder or from Hugging Face. A model that has been downloaded needs no network."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from draftline.streaming.errors import ModelError
from draftline.streaming.models.download import cached, download
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.nn.weights import Weights

# In the order that `transformers` prefers them.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def model_file(source: str, *names: str) -> Path:
    """The first of `names` that the model has."""
    if path := _at_hand(source, *names) or _downloaded(source, *names):
        return path
    raise ModelError(f"{source} has no {' or '.join(names)}")


def optional_file(source: str, name: str) -> Path | None:
    """Ask for these before the weights: once those are here, the network is not asked again."""
    return _at_hand(source, name) or (None if _at_hand(source, *_WEIGHTS) else _downloaded(source, name))


def _at_hand(source: str, *names: str) -> Path | None:
    folder = Path(source).expanduser()
    if folder.is_dir():
        return next((folder / name for name in names if (folder / name).is_file()), None)
    try:
        if not folder.is_absolute() and not source.startswith(".") and source.count("/") == 1:
            return next(filter(None, (cached(source, name) for name in names)), None)
    except ValueError:  # The hub allows no such name.
        pass
    raise ModelError(f"{source} is neither a folder nor a model name such as openai/whisper-small")


def _downloaded(source: str, *names: str) -> Path | None:
    if Path(source).expanduser().is_dir():
        return None
    return next(filter(None, (download(source, name) for name in names)), None)


def model_json(source: str, name: str) -> dict[str, Any]:
    return _read_json(model_file(source, name))


def optional_json(source: str, name: str) -> dict[str, Any]:
    """As `optional_file`. It is empty if the model has none."""
    path = optional_file(source, name)
    return _read_json(path) if path else {}


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} is not a JSON object")
    return content


def model_preprocessing(source: str) -> dict[str, Any]:
    """The feature extractor's settings. A processor that is saved whole keeps them in its own file."""
    processor = optional_json(source, "processor_config.json")
    nested: dict[str, Any] | None = processor.get("feature_extractor") or processor.get("audio_processor")
    return nested or model_json(source, "preprocessor_config.json")


def weight_files(source: str) -> tuple[Path, list[Path]]:
    """The file that stands for the weights, and the files that hold them: itself, or an index's shards."""
    path = model_file(source, *_WEIGHTS)
    if path.suffix != ".json":
        return path, [path]
    names = _read_json(path).get("weight_map")
    if not isinstance(names, dict) or not all(name == Path(str(name)).name for name in names.values()):
        raise ModelError(f"{path} must have a weight_map that names files in its own folder")
    return path, [model_file(source, name) for name in sorted(set(names.values()))]


def model_weights(source: str, runtime: Runtime) -> Weights:
    path, shards = weight_files(source)
    tensors = {name: tensor for shard in shards for name, tensor in _read_tensors(shard).items()}
    return Weights(tensors, path, runtime)


def _read_tensors(path: Path) -> dict[str, torch.Tensor]:
    try:
        return (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except Exception as error:
        raise ModelError(f"cannot read {path} ({error}): delete it and fetch it again") from error
