"""CAM++ (Wang et al., 2023): a small 2-D ResNet, three dense TDNN blocks with context gates, and pooling."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from draftline.streaming.models.family import Samples
from draftline.streaming.models.wenet.features import FilterBank
from draftline.streaming.runtime.nn.convolution import over_taps
from draftline.streaming.runtime.nn.weights import Linear, Weights
from draftline.streaming.runtime.threads import spread

Print = NDArray[np.float32]
"""[192], of length 1. The cosine of two says how alike the voices are."""

RATE = 16_000
MAX_S = 2.0
"""Up to here, the gates' two contexts, the whole input and its 100-frame section, are the same."""
MIN_S = 0.2
_FRAME_STEP = 4
"""oneDNN compiles a kernel for each length, so few are used."""
_PEAK = 0.5
_NORM_EPS = 1e-5

_Layer = Callable[[Tensor], Tensor]


class CamPlusPlus:
    def __init__(self, weights: Weights) -> None:
        self._runtime = weights.runtime
        self._bank = FilterBank(RATE, 80, 25, 10)
        self._head = _head(weights)
        self._trunk = weights.runtime.fuse(_trunk(weights), weights.file, "xvector", one_scale=True)
        self._dense = over_taps(_normed(weights, "xvector.dense.linear", "xvector.dense.nonlinear.batchnorm"))
        weights.check_all_used(obsolete=("num_batches_tracked",))

    def embed(self, batch: list[list[Samples]]) -> list[list[Print]]:
        """A print of each stretch, of `MIN_S` to `MAX_S`. None affects another."""
        prints = iter(spread(self._print, [stretch for stretches in batch for stretch in stretches]))
        return [[next(prints) for _ in stretches] for stretches in batch]

    def features(self, samples: Samples) -> Tensor:
        """[frames, 80]"""
        # Only the filter bank's floor depends on the level.
        bank = self._bank(torch.from_numpy(samples * (_PEAK / max(float(np.abs(samples).max()), 1e-9))))
        bank = bank[: len(bank) - len(bank) % _FRAME_STEP]
        return bank - bank.mean(0)

    def forward(self, features: Tensor) -> Tensor:
        runtime = self._runtime
        image = self._head(features.to(runtime.device, runtime.bulk_dtype).T[None, None])
        rows = F.pad(image[0].flatten(0, 1).T.to(runtime.dtype), (0, 0, 0, 1)).contiguous()
        frames = self._trunk(rows, *_windows(len(features), runtime.device))
        return self._dense(torch.cat([frames.mean(0), frames.std(0)]))

    def _print(self, samples: Samples) -> Print:
        return F.normalize(self.forward(self.features(samples)).float(), dim=0).cpu().numpy()


@lru_cache(maxsize=64)
def _windows(frames: int, device: torch.device) -> tuple[Tensor, ...]:
    """The rows under each of the trunk's kernels. Padding is the row after the last, which holds zeros."""

    def under(rows: int, offsets: list[int], stride: int = 1) -> Tensor:
        taps = torch.arange(0, rows, stride, device=device)[:, None] + torch.tensor(offsets, device=device)
        return taps.where((taps >= 0) & (taps < rows), rows)

    halved = (frames + 1) // 2
    return under(frames, [-2, -1, 0, 1, 2], 2), under(halved, [-1, 0, 1]), under(halved, [-2, 0, 2])


def _affine(weights: Weights, norm: str) -> tuple[Tensor, Tensor]:
    """A batch norm's scale and shift."""
    scale = (weights[f"{norm}.running_var"] + _NORM_EPS).rsqrt()
    shift = -weights[f"{norm}.running_mean"] * scale
    if f"{norm}.weight" not in weights:
        return scale, shift
    return scale * weights[f"{norm}.weight"], shift * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]


def _normed(weights: Weights, convolution: str, norm: str) -> Linear:
    """A convolution with the batch norm that follows it folded in."""
    scale, shift = _affine(weights, norm)
    return Linear((weights[f"{convolution}.weight"].movedim(0, -1) * scale).movedim(-1, 0), shift)


def _head(weights: Weights) -> _Layer:
    """[1, 1, 80, frames] to [1, 32, 10, frames]."""
    dtype = weights.runtime.bulk_dtype

    def convolution(name: str, norm: str, stride: int = 1) -> _Layer:
        folded = _normed(weights, f"head.{name}", f"head.{norm}")
        assert folded.bias is not None
        weight, bias = folded.weight.to(dtype, memory_format=torch.channels_last), folded.bias.to(dtype)
        return lambda x: F.conv2d(x, weight, bias, (stride, 1), weight.shape[-1] // 2)

    def residual(name: str, stride: int) -> _Layer:
        first = convolution(f"{name}.conv1", f"{name}.bn1", stride)
        second = convolution(f"{name}.conv2", f"{name}.bn2")
        shortcut = convolution(f"{name}.shortcut.0", f"{name}.shortcut.1", stride) if stride > 1 else None
        return lambda x: second(first(x).relu_()).add_(shortcut(x) if shortcut else x)

    layers = [
        convolution("conv1", "bn1"),
        *(residual(f"layer{stage}.{index}", 2 - index) for stage in (1, 2) for index in (0, 1)),
        convolution("conv2", "bn2", 2),
    ]

    def head(x: Tensor) -> Tensor:
        for layer in layers:
            x = layer(x).relu_()
        return x

    return head


def _trunk(weights: Weights) -> Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]:
    """One stretch's [frames + 1, 320] to [frames / 2, 512]."""
    entry = over_taps(_normed(weights, "xvector.tdnn.linear", "xvector.tdnn.nonlinear.batchnorm"))
    blocks = [
        (
            [_dense_layer(weights, f"xvector.block{block}.tdnnd{n + 1}") for n in range(layers)],
            _activation(weights, f"xvector.transit{block}.nonlinear"),
            over_taps(weights.linear(f"xvector.transit{block}.linear")),
        )
        for block, layers in enumerate((12, 24, 16), 1)
    ]
    last = _activation(weights, "xvector.out_nonlinear")

    def trunk(x: Tensor, strided: Tensor, adjacent: Tensor, dilated: Tensor) -> Tensor:
        x = F.relu(entry(F.embedding(strided, x).flatten(1)))
        for (layers, activate, transit), windows in zip(blocks, (adjacent, dilated, dilated), strict=True):
            for layer in layers:
                x = torch.cat([x, layer(x, windows)], 1)
            x = transit(activate(x))
        return last(x)

    return trunk


def _activation(weights: Weights, name: str) -> _Layer:
    scale, shift = _affine(weights, f"{name}.batchnorm")
    return lambda x: F.relu(x * scale + shift)


def _dense_layer(weights: Weights, name: str) -> Callable[[Tensor, Tensor], Tensor]:
    activate = _activation(weights, f"{name}.nonlinear1")
    narrow = over_taps(_normed(weights, f"{name}.linear1", f"{name}.nonlinear2.batchnorm"))
    local = over_taps(weights.linear(f"{name}.cam_layer.linear_local"))
    squeeze, excite = (over_taps(weights.linear(f"{name}.cam_layer.linear{n}", exact=True)) for n in (1, 2))
    padding = narrow.weight.new_zeros(1, len(narrow.weight))

    def layer(x: Tensor, windows: Tensor) -> Tensor:
        x = F.relu(narrow(activate(x)))
        gate = torch.sigmoid(excite(F.relu(squeeze(torch.mean(x, 0, True) * 2))))
        return local(F.embedding(windows, torch.cat([x, padding], 0)).flatten(1)) * gate

    return layer
