"""Convolutions over [positions, channels] rows."""

from collections.abc import Callable
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.nn.weights import Linear, Weights
from draftline.streaming.runtime.threads import spread


def over_taps(convolution: Linear) -> Linear:
    """The product that applies [outputs, channels, *kernel] weights to a window's rows, side by side."""
    return Linear(convolution.weight.movedim(1, -1).flatten(1), convolution.bias, convolution.exact)


@lru_cache(maxsize=64)
def _windows(shape: tuple[int, ...], kernel: int, stride: int, device: torch.device) -> Tensor:
    """[*output shape, taps]: the flat positions under the kernel."""
    windows = torch.arange(torch.Size(shape).numel(), device=device).view(shape)
    for axis in range(len(shape)):
        windows = windows.unfold(axis, kernel, stride)
    return windows.flatten(len(shape)).contiguous()


class Convolution:
    """An unpadded convolution with a square kernel, and what follows it. See `fuse` for `one_scale`."""

    def __init__(
        self,
        weights: Weights,
        name: str,
        stride: int,
        then: Callable[[Tensor], Tensor],
        *,
        exact: bool = False,
        one_scale: bool = False,
    ) -> None:
        convolution = weights.linear(name, exact=exact)
        self.kernel, self.stride = convolution.weight.shape[-1], stride
        product = over_taps(convolution)

        def block(x: Tensor, windows: Tensor) -> Tensor:
            return then(product(F.embedding(windows, x).flatten(1)))

        self._block = weights.runtime.fuse(block, weights.file, name, one_scale=one_scale)

    def __call__(self, x: Tensor) -> Tensor:
        """[*positions, channels] in and out."""
        windows = _windows(x.shape[:-1], self.kernel, self.stride, x.device)
        return self._block(x.flatten(0, -2), windows.flatten(0, -2)).view(*windows.shape[:-1], -1)


def packed(
    convolution: Linear, runtime: Runtime, *, stride: int = 1, groups: int = 1, gelu: bool = False
) -> Callable[[Tensor], Tensor]:
    """An unpadded oneDNN convolution in the runtime's bulk type, which compiles a kernel for each length.

    Its weights are packed once. torch's own convolution would reorder them in every call.
    """
    dtype, operations = runtime.bulk_dtype, torch.ops.mkldnn
    geometry = ([0, 0], [1, stride], [1, 1], groups)
    _, channels, kernel = convolution.weight.shape
    typical = [1, channels * groups, 1, kernel + 31 * stride]
    weight = operations._reorder_convolution_weight(
        convolution.weight[:, :, None].to(dtype), *geometry, typical
    )
    bias = None if convolution.bias is None else convolution.bias.to(dtype)
    activation: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")

    def convolve(x: Tensor) -> Tensor:
        image = x.to(dtype)[None, None].permute(0, 3, 1, 2)
        output: Tensor = operations._convolution_pointwise(image, weight, bias, *geometry, *activation)
        return output[0, :, 0].T

    return convolve


def grouped(convolution: Linear, groups: int, runtime: Runtime) -> Callable[[Tensor], Tensor]:
    """An unpadded grouped convolution. Its taps are too many to lay side by side."""
    if not (runtime.int8_limit and torch.backends.mkldnn.is_available()):
        return lambda x: F.conv1d(x.T, convolution.weight, convolution.bias, groups=groups).T
    convolve, reach = packed(convolution, runtime, groups=groups), convolution.weight.shape[2] - 1

    def convolve_in_few_lengths(x: Tensor) -> Tensor:
        outputs = len(x) - reach
        x = F.pad(x, (0, 0, 0, -outputs % 16))
        pieces = spread(convolve, [x[start : start + reach + 64] for start in range(0, outputs, 64)])
        return torch.cat(pieces)[:outputs].to(runtime.dtype)

    return convolve_in_few_lengths
