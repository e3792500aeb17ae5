"""CUDA graphs. A pass is hundreds of small kernels, which take longer to launch than to run."""

import threading
from collections.abc import Callable
from contextvars import Context
from functools import partial

import torch
from torch import Tensor

Tensors = tuple[Tensor, ...]

# torch allows one capture at a time, and a function's graphs share their memory.
_LOCK = threading.Lock()


def replayed(function: Callable[..., Tensors], device: torch.device) -> Callable[..., Tensors]:
    """On CUDA, `function` is recorded once for each set of shapes, so callers pad their tensors to few.

    It must not change its inputs, nor read a value on the CPU.
    """
    return _Graphs(function, device) if device.type == "cuda" else function


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


class _Graphs:
    def __init__(self, function: Callable[..., Tensors], device: torch.device) -> None:
        self._function = function
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        self._inputs: dict[tuple[int, torch.Size], Tensor] = {}
        self._recorded: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensors]] = {}

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor) -> Tensors:
        shapes = tuple(x.shape for x in inputs)
        with _LOCK, torch.cuda.device(self._stream.device):
            if shapes not in self._recorded:
                self._recorded[shapes] = self._record(inputs)
            graph, fixed, outputs = self._recorded[shapes]
            torch._foreach_copy_(fixed, inputs)
            graph.replay()
            return tuple(output.clone() for output in outputs)

    def _record(self, inputs: Tensors) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensors]:
        fixed = [self._inputs.setdefault((place, x.shape), x.clone()) for place, x in enumerate(inputs)]
        # An empty context has no team to share the work with, and no scheduler to hold the thread.
        run = partial(Context().run, self._function, *fixed)
        graph, callers = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        self._stream.wait_stream(callers)
        with torch.cuda.stream(self._stream):
            run()  # Libraries set themselves up in a first call, which cannot be recorded.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                outputs = run()
            finally:
                graph.capture_end()
        callers.wait_stream(self._stream)
        return graph, fixed, outputs
