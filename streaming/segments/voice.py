"""Silero's voice activity detector, made indifferent to a recording's level."""

import math
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from draftline.streaming.models.family import Samples
from draftline.streaming.runtime.nn.graph import open_graph

WINDOW_S = 0.032

_WINDOW, _CONTEXT = 512, 64
_TARGET_RMS = 0.05
_MAX_GAIN = 100.0
_PRIMING_WINDOWS = 8
_RELEASE = math.log(10) * WINDOW_S / 10
"""The level that sets the gain falls by 20 dB in ten seconds."""


@cache
def _model() -> Any:
    # The package's own loader would import its audio utilities, and their optional dependencies.
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return open_graph(Path(str(file)))


class VoiceDetector:
    """One stream's state."""

    def __init__(self) -> None:
        self._state = {"h": np.zeros((1, 1, 128), np.float32), "c": np.zeros((1, 1, 128), np.float32)}
        self._primed = False
        self._context = np.zeros((1, _CONTEXT), np.float32)
        self._log_level = math.log(_TARGET_RMS / _MAX_GAIN)

    def __call__(self, windows: Samples) -> list[float]:
        """The probability of speech in each row of [windows, 32 ms of samples]."""
        if not self._primed:
            # To a fresh state, steady noise sounds like something starting.
            self._primed = True
            self(np.repeat(windows[:1], _PRIMING_WINDOWS, 0))
        if windows.shape[1] != _WINDOW:
            grid = np.arange(_WINDOW) * windows.shape[1] / _WINDOW
            windows = np.array([np.interp(grid, np.arange(len(row)), row) for row in windows], np.float32)
        windows = windows - windows.mean(1, keepdims=True)
        gains = []
        for power in np.square(windows).mean(1).tolist():
            floor = (_TARGET_RMS / _MAX_GAIN) ** 2
            self._log_level = max(self._log_level - _RELEASE, math.log(max(power, floor)) / 2)
            gains.append(_TARGET_RMS * math.exp(-self._log_level))
        windows *= np.array(gains, np.float32)[:, None]
        contexts = np.concatenate([self._context, windows[:, -_CONTEXT:]])
        inputs = {"input": np.concatenate([contexts[:-1], windows], 1), **self._state}
        probabilities, self._state["h"], self._state["c"] = _model().run(None, inputs)
        self._context = contexts[-1:]
        result: list[float] = probabilities.tolist()
        return result
