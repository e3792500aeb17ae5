"""Checkpoint tensors, handed out as layers and accounted for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.errors import ModelError
from draftline.streaming.runtime.nn.runtime import Runtime


@dataclass(frozen=True, slots=True)
class Linear:
    weight: Tensor
    """[outputs, inputs]"""
    bias: Tensor | None = None
    exact: bool = False
    """Stay in floating point on the tuned path."""

    def __call__(self, x: Tensor) -> Tensor:
        if self.exact:
            return x @ self.weight.T if self.bias is None else x @ self.weight.T + self.bias
        return F.linear(x, self.weight, self.bias)


@dataclass(frozen=True, slots=True)
class LayerNorm:
    weight: Tensor
    bias: Tensor
    eps: float

    def __call__(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps)


class Weights:
    """One checkpoint file's tensors. Memory-mapped ones are not read until a layer uses them."""

    def __init__(self, tensors: Mapping[str, Tensor], file: Path, runtime: Runtime) -> None:
        self.file = file
        self.runtime = runtime
        self._tensors = tensors
        self._unused = set(tensors)

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise ModelError(f"{self.file} has no tensor {name}: it is not the architecture its config names")
        self._unused.discard(name)
        return self._tensors[name].to(self.runtime.device, self.runtime.dtype)

    def linear(self, prefix: str, *, exact: bool = False) -> Linear:
        bias = f"{prefix}.bias"
        return Linear(self[f"{prefix}.weight"], self[bias] if bias in self._tensors else None, exact)

    def norm(self, prefix: str, eps: float = 1e-5) -> LayerNorm:
        return LayerNorm(self[f"{prefix}.weight"], self[f"{prefix}.bias"], eps)

    def batch_norm(self, prefix: str, eps: float = 1e-5) -> Callable[[Tensor], Tensor]:
        scale = self[f"{prefix}.weight"] * (self[f"{prefix}.running_var"] + eps).rsqrt()
        shift = self[f"{prefix}.bias"] - self[f"{prefix}.running_mean"] * scale
        return lambda x: x * scale + shift

    def remap(self, fresh: Weights) -> None:
        """Go on with another mapping of the same file, so that the pages read so far leave memory."""
        self._tensors = fresh._tensors

    def count(self, prefix: str) -> int:
        """How many numbered layers stand under `prefix`."""
        start = f"{prefix}."
        return len({name[len(start) :].split(".")[0] for name in self._tensors if name.startswith(start)})

    def check_all_used(self, obsolete: tuple[str, ...] = ()) -> None:
        """Refuse a checkpoint with tensors that nothing read, except names containing an `obsolete` part."""
        unused = sorted(name for name in self._unused if not any(part in name for part in obsolete))
        if unused:
            raise ModelError(f"{self.file} has tensors that this architecture lacks: {', '.join(unused[:3])}")
