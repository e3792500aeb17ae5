"""Where and in what precision networks run."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from draftline.streaming.errors import ModelError
from draftline.streaming.options import PRECISIONS, reject_unknown
from draftline.streaming.runtime import cache
from draftline.streaming.runtime.nn.graph import open_graph
from draftline.streaming.runtime.threads import current_team, spread

# Each thread that shares a product reads all of its weights, which only this many rows repay.
_SHARED_ROWS = 24


@dataclass(frozen=True, slots=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    """Of weights and activations outside fused blocks."""
    bulk_dtype: torch.dtype
    """For large products that are not int8: attention over audio, and convolutions."""
    int8_limit: int
    """The largest quantised weight, or 0 where nothing is quantised."""

    @classmethod
    def choose(cls, precision: str = "auto", device: str = "cpu") -> Runtime:
        reject_unknown([precision], PRECISIONS, "precision")
        reject_unknown([device.partition(":")[0]], ("cpu", "cuda"), "device")
        if device != "cpu":
            if not torch.cuda.is_available():
                raise ModelError("this torch build sees no CUDA device: install a CUDA build, or use the CPU")
            dtype = torch.float32 if precision == "float32" else torch.float16
            return cls(torch.device(device), dtype, dtype, 0)
        if precision == "float32":
            return cls(torch.device("cpu"), torch.float32, torch.float32, 0)
        cpu = torch.cpu.get_capabilities()
        has_bfloat16 = (
            cpu.get("avx512_bf16")
            and torch.backends.cpu.get_cpu_capability() == "AVX512"
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
        # Without VNNI, x86 adds pairs of byte products in 16 bits, which full-range weights would overflow.
        saturates = cpu["architecture"] == "x86_64" and not (cpu.get("avx512_vnni") or cpu.get("avx_vnni"))
        bulk_dtype = torch.bfloat16 if has_bfloat16 else torch.float32
        return cls(torch.device("cpu"), torch.float32, bulk_dtype, 63 if saturates else 127)

    def with_full_range(self) -> Runtime:
        """For a network whose activations may overflow float16."""
        if self.dtype != torch.float16:
            return self
        emulated = self.device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        dtype = torch.float32 if emulated else torch.bfloat16
        return replace(self, dtype=dtype, bulk_dtype=dtype)

    def fuse[Outputs: Tensor | tuple[Tensor, ...]](
        self,
        block: Callable[..., Outputs],
        weights_file: Path,
        name: str,
        *,
        one_scale: bool = False,
        tile_rows: int = 0,
    ) -> Callable[..., Outputs]:
        """Speed up a function of [rows, width] tensors in which no row affects another.

        On the tuned path it becomes one ONNX Runtime graph with int8 products, converted once and cached.
        `lowering` lists the operations that it may use.

        `one_scale` quantises all the rows of a call alike. That is faster on few rows, but a call must
        then hold only one stream's, whose rows may affect each other. With `tile_rows`, a call goes
        `in_tiles` if it is longer, or if threads are idle.
        """
        if not self.int8_limit:
            return block

        def convert(target: Path) -> None:
            from draftline.streaming.runtime.nn.lowering import lower

            target.write_bytes(lower(block, self.int8_limit, one_scale))

        path = cache.derived(weights_file, f"{name}.int{self.int8_limit}.onnx", convert)
        run = open_graph(path).run
        names = tuple(inspect.signature(block).parameters)

        def fused(*inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
            outputs = run(None, {key: x.numpy() for key, x in zip(names, inputs, strict=True)})
            return (
                torch.from_numpy(outputs[0]) if len(outputs) == 1 else tuple(map(torch.from_numpy, outputs))
            )

        def tiled(*inputs: Tensor) -> Any:
            rows, team = len(inputs[0]), current_team.get()
            shares = max(1, min(1 + team.idle, rows // _SHARED_ROWS)) if team else 1
            tiles = shares * max(1, math.ceil(rows / tile_rows / shares))
            return self.in_tiles(fused, math.ceil(rows / tiles), [rows], *inputs)

        return cast(Callable[..., Outputs], tiled if tile_rows else fused)

    def in_tiles[Outputs: Tensor | tuple[Tensor, ...]](
        self, block: Callable[..., Outputs], rows: int, lengths: Sequence[int], *inputs: Tensor
    ) -> Outputs:
        """A fused block over packed streams of these `lengths`, at most `rows` of one stream at a time.

        A larger call is no faster, as its activations leave the CPU's cache.
        """
        if not self.int8_limit or (len(lengths) == 1 and lengths[0] <= rows):
            return block(*inputs)
        tiles = [min(rows, length - first) for length in lengths for first in range(0, length, rows)]
        parts = list(zip(*(x.split_with_sizes(tiles) for x in inputs), strict=True))
        results: list[Any] = spread(lambda part: block(*part), parts)
        if isinstance(results[0], Tensor):
            return cast(Outputs, torch.cat(results))
        return cast(Outputs, tuple(map(torch.cat, zip(*results, strict=True))))
