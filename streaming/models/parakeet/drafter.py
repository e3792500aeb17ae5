"""Parakeet as a drafter.

A live pass encodes the unsettled frames against the keys and values of settled ones. It settles a chunk once
that has its look-ahead. A segment that arrives whole is one such pass, with no past.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from draftline.streaming.errors import ModelError
from draftline.streaming.models.family import Chunk, Frames, Samples
from draftline.streaming.models.hub import model_json, model_preprocessing, model_weights
from draftline.streaming.models.parakeet.encoder import TILE_ROWS, FastConformer, Memory
from draftline.streaming.models.parakeet.features import LogMel
from draftline.streaming.models.parakeet.subsampling import STRIDE, Subsampling
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.rows import groups, pack, row_slices
from draftline.streaming.runtime.nn.runtime import Runtime

_SUPPORTED = {
    "hidden_act": "silu",
    "subsampler_hidden_act": "relu",
    "subsampling_factor": STRIDE,
    "subsampling_conv_kernel_size": 3,
    "subsampling_conv_stride": 2,
}


@dataclass(frozen=True, slots=True)
class _Progress:
    samples: Samples
    """All of the segment, whose statistics normalise the features."""
    settled: int
    past: list[Memory]


@dataclass(slots=True)
class _State:
    options: Options
    progress: _Progress


class Parakeet:
    word_margins_s = (0.08, 0.08)

    def __init__(self, source: str, runtime: Runtime) -> None:
        config, preprocessing = model_json(source, "config.json"), model_preprocessing(source)
        for key, value in _SUPPORTED.items():
            if config["encoder_config"].get(key, value) != value:
                raise ModelError(f"{source} cannot draft: its {key} must be {value}")
        runtime = runtime.with_full_range()  # The first layer's activations reach 1e5.
        weights = model_weights(source, runtime)
        self._runtime = runtime
        self.blank: int = config["pad_token_id"]
        self.sample_rate: int = preprocessing["sampling_rate"]
        self._log_mel = LogMel(preprocessing, runtime.device)
        self.frame_samples = self._log_mel.hop * STRIDE
        self._encoder = FastConformer(weights, lambda: model_weights(source, runtime))
        self._subsampling = Subsampling(weights, scaled=config["encoder_config"].get("scale_input", True))
        weights.check_all_used(obsolete=("num_batches_tracked",))

    def start(self, options: Options) -> _State:
        return _State(options, _Progress(np.empty(0, np.float32), 0, self._encoder.start()))

    @staticmethod
    def fork(state: _State, options: Options) -> _State:
        return _State(options, state.progress)

    def samples_needed(self, chunks: int, options: Options) -> int:
        return chunks * options.chunk_frames * self.frame_samples

    def encode(self, chunks: list[Chunk]) -> list[Frames]:
        progress: list[_Progress] = [chunk.state.progress for chunk in chunks]
        progress = [
            replace(each, samples=np.concatenate([each.samples, chunk.samples]))
            for each, chunk in zip(progress, chunks, strict=True)
        ]
        lengths = [self._frames(len(each.samples)) - each.settled for each in progress]
        results = [Frames(torch.empty(0, self._encoder.labels), 0)] * len(chunks)
        for group in groups(lengths, TILE_ROWS, self._runtime.device):
            sizes = [lengths[i] for i in group]
            settling = [_chunk_is_due(chunks[i], lengths[i]) for i in group]
            x = self._subsampling.project(pack([self._embed(progress[i]) for i in group]))
            log_probs, memories = self._encoder(x, sizes, [progress[i].past for i in group], settling)
            for i, rows, memory in zip(group, row_slices(sizes), memories, strict=True):
                options, settled = chunks[i].state.options, lengths[i] if chunks[i].last else 0
                if memory:
                    due = lengths[i] - options.lookahead_frames
                    settled = seam(log_probs[rows, self.blank], due, options.chunk_frames // 2)
                    progress[i] = self._settle(progress[i], memory, settled, options.left_frames)
                results[i] = Frames(log_probs[rows], settled)
        for chunk, each in zip(chunks, progress, strict=True):
            chunk.state.progress = each
        return results

    def _frames(self, samples: int) -> int:
        features = samples // self._log_mel.hop
        return math.ceil(features / STRIDE) if features > 1 else 0

    def _embed(self, progress: _Progress) -> Tensor:
        features = self._log_mel(torch.from_numpy(progress.samples).to(self._runtime.device))
        return self._subsampling(features, progress.settled)

    def _settle(self, progress: _Progress, memories: list[Memory], frames: int, left: int) -> _Progress:
        end = len(progress.past[0].attention) + frames
        start = 0 if left < 0 else max(0, end - left)
        past = [
            Memory(attention[start:end].clone(), convolution[frames:][: self._encoder.reach].clone())
            for attention, convolution in memories
        ]
        return _Progress(progress.samples, progress.settled + frames, past)


def _chunk_is_due(chunk: Chunk, unsettled: int) -> bool:
    options: Options = chunk.state.options
    return not chunk.last and unsettled >= options.chunk_frames + options.lookahead_frames


def seam(blank_log_probs: Tensor, latest: int, within: int) -> int:
    """How many frames to settle: up to the last place that has a sure blank on both sides.

    A token's peak can move by a frame between two passes. Across a seam, that would double it or lose it.
    """
    blank = np.pad(blank_log_probs.exp().numpy(), (0, 1)).round(1)
    return max(range(latest, max(0, latest - within - 1), -1), key=lambda t: min(blank[t - 1], blank[t]))
