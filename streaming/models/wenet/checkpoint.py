"""A checkpoint's tensors and feature statistics."""

import json
import pickle
import zipfile
from pathlib import Path

import torch
from torch import Tensor

from draftline.streaming.errors import ModelError
from draftline.streaming.models.wenet.config import Config
from draftline.streaming.models.wenet.sources import torchscript_refusal
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.nn.weights import Weights

OBSOLETE = (".concat_linear", ".pos_enc.pe", ".embed.1.pe", ".num_batches_tracked")
"""Saved by some versions of WeNet, and either never used or computed here."""


def refuse_torchscript(file: Path) -> None:
    if file.suffix == ".zip":
        raise torchscript_refusal(file)
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                raise torchscript_refusal(file)


def read_weights(file: Path, runtime: Runtime) -> Weights:
    try:
        tensors = torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
        raise ModelError(f"{file} is damaged, or holds more than weights") from error
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise ModelError(f"{file} is not a bare state dict, as WeNet saves them")
    return Weights({name: tensor.detach() for name, tensor in tensors.items()}, file, runtime)


def companion(folder: Path, *names: str) -> Path | None:
    """The first of these files in `folder`. Paths in a config are stale, so only their last part counts."""
    return next((file for name in names if (file := folder / Path(name).name).is_file()), None)


def read_cmvn(weights: Weights, config: Config) -> tuple[Tensor, Tensor]:
    """Each mel bin's mean and inverse standard deviation. As in WeNet, saved tensors override the file."""
    if "encoder.global_cmvn.mean" in weights:
        # Features stay in float32 on the CPU whatever the networks run on.
        mean, scale = (weights[f"encoder.global_cmvn.{name}"].float().cpu() for name in ("mean", "istd"))
        return mean, scale
    if not config.cmvn_path:
        return torch.zeros(config.mel_bins), torch.ones(config.mel_bins)
    file = companion(weights.file.parent, "global_cmvn", config.cmvn_path)
    if file is None:
        raise ModelError(f"{weights.file.parent} lacks the global_cmvn that its train.yaml names")
    try:
        text = file.read_text(encoding="utf-8-sig").strip()
        if text.startswith("{"):
            stats = json.loads(text)
            rows = [[*stats["mean_stat"], stats["frame_num"]], [*stats["var_stat"], 0]]
            table = torch.tensor(rows, dtype=torch.float64)
        else:
            numbers = [float(x) for x in text.strip("[]").split()]
            table = torch.tensor(numbers, dtype=torch.float64).view(2, -1)
        mean, square = table[:, :-1] / table[0, -1]
    except (ValueError, LookupError, TypeError, RuntimeError) as error:
        raise ModelError(f"{file} holds neither JSON statistics nor Kaldi's in text form") from error
    return mean.float(), (square - mean**2).clamp(min=1e-20).rsqrt().float()
