"""Samples to CTC frames and encoder states, a chunk at a time."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from draftline.streaming.models.family import Chunk, Frames, Samples
from draftline.streaming.models.wenet.checkpoint import read_cmvn
from draftline.streaming.models.wenet.config import Config
from draftline.streaming.models.wenet.conformer import Conformer, History
from draftline.streaming.models.wenet.features import FilterBank
from draftline.streaming.models.wenet.subsampling import Subsampling
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.rows import groups, row_slices
from draftline.streaming.runtime.nn.weights import Weights

# Larger products gain nothing, and their activations no longer fit in the CPU's cache.
_GROUP_FRAMES = 128


@dataclass(slots=True)
class _State:
    history: History
    unread: Samples
    """The samples from the start of the next frame's window."""


class ConformerDrafter:
    # A CTC peak is a frame or two wide, inside a syllable of about a fifth of a second.
    word_margins_s = (0.1, 0.1)

    def __init__(self, weights: Weights, config: Config, blank: int) -> None:
        self.blank = blank
        self.sample_rate = config.sample_rate
        self._runtime = weights.runtime
        self._labels = len(weights["ctc.ctc_lo.weight"])
        self._mean, self._scale = read_cmvn(weights, config)
        self.filter_bank = FilterBank(
            config.sample_rate, len(self._mean), config.frame_length_ms, config.frame_shift_ms
        )
        self._subsampling = Subsampling(weights)
        self._conformer = Conformer(weights, config)
        self.frame_samples = self._subsampling.stride * self.filter_bank.shift
        overlap = self.filter_bank.length - self.filter_bank.shift
        self._window_samples = self._subsampling.window * self.filter_bank.shift + overlap

    def start(self, options: Options) -> _State:
        return _State(self._conformer.start(options.left_frames), np.empty(0, np.float32))

    def samples_needed(self, chunks: int, options: Options) -> int:
        return (
            (chunks * options.chunk_frames - 1) * self.frame_samples + self._window_samples if chunks else 0
        )

    @torch.inference_mode()
    def encode(self, chunks: list[Chunk]) -> list[Frames]:
        states: list[_State] = [chunk.state for chunk in chunks]
        audio = [np.concatenate([chunk.state.unread, chunk.samples]) for chunk in chunks]
        lengths = [
            max(0, (len(samples) - self._window_samples) // self.frame_samples + 1) for samples in audio
        ]
        nothing = Frames(torch.empty(0, self._labels), 0, self._cast(torch.empty(0, self._subsampling.width)))
        frames = [nothing] * len(chunks)
        memories = [state.history.convolution for state in states]

        for group in groups(lengths, _GROUP_FRAMES, self._runtime.device):
            x = self._subsampling([self._features(audio[i]) for i in group])
            sizes = [lengths[i] for i in group]
            encoded, log_probs, memory = self._conformer(x, sizes, [states[i].history for i in group])
            log_probs = log_probs.float().cpu()
            for place, (i, rows) in enumerate(zip(group, row_slices(sizes), strict=True)):
                # Copies, so that a waiting stream does not keep its whole batch alive.
                frames[i] = Frames(log_probs[rows], lengths[i], encoded[rows].clone())
                memories[i] = memory[:, place].clone()

        for state, samples, length, memory in zip(states, audio, lengths, memories, strict=True):
            state.unread = samples[length * self.frame_samples :]
            state.history.frames += length
            state.history.convolution = memory
        return frames

    def _features(self, samples: Samples) -> Tensor:
        return self._cast((self.filter_bank(torch.from_numpy(samples)) - self._mean) * self._scale)

    def _cast(self, x: Tensor) -> Tensor:
        return x.to(self._runtime.device, self._runtime.dtype)
