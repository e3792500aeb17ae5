"""Assemble a WeNet checkpoint into a model family."""

from typing import Any

import numpy as np

from draftline.streaming.errors import ModelError
from draftline.streaming.models.family import Abilities, Audio, Chunk, Family
from draftline.streaming.models.wenet.checkpoint import OBSOLETE, read_weights, refuse_torchscript
from draftline.streaming.models.wenet.config import read_config
from draftline.streaming.models.wenet.drafter import ConformerDrafter
from draftline.streaming.models.wenet.layers import MAX_POSITIONS
from draftline.streaming.models.wenet.published import MODELS
from draftline.streaming.models.wenet.sources import find_checkpoint
from draftline.streaming.models.wenet.verifier import AttentionVerifier, read_verifier
from draftline.streaming.models.wenet.vocabulary import read_vocabulary
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Extension
from draftline.streaming.runtime.nn.runtime import Runtime


def load(source: str, runtime: Runtime) -> Family:
    """`source` is "wenet/NAME", a model's folder, its .tar.gz, or one checkpoint file in such a folder."""
    file = find_checkpoint(source)
    refuse_torchscript(file)
    config = read_config(file.with_name("train.yaml"))
    weights = read_weights(file, runtime)
    vocabulary = read_vocabulary(file.parent, config, len(weights["ctc.ctc_lo.weight"]))
    try:
        drafter = ConformerDrafter(weights, config, vocabulary.blank)
        verifier = read_verifier(weights, config, vocabulary)
        _try_out(drafter, verifier)
    except ModelError:
        raise
    except Exception as error:
        # torch and ONNX Runtime share no narrower class for a wrong shape.
        raise ModelError(f"cannot build a network from {file} and its train.yaml: {error}") from error
    # U2 models trained by WeNet's "bitransformer" carry a right decoder that has no layers.
    weights.check_all_used(OBSOLETE if verifier.backward else (*OBSOLETE, "decoder.right_decoder."))

    published = MODELS.get(source)
    if published:
        rescoring = {"ctc_weight": published.ctc_weight, "reverse_weight": published.reverse_weight}
    else:
        rescoring = {"ctc_weight": 0.3, "reverse_weight": 0.5} if verifier.backward else {"ctc_weight": 0.5}
    searches: dict[str, dict[str, Any]] = {
        "sasd": {"beam": 10, "ctc_weight": 0.2},
        "rescore": {"beam": 10, **rescoring},
        "ssd": {"beam": 3, "ctc_weight": 0.5, "accept_probability": 1.0, "ssd.trust_window_s": 4.0},
        "greedy": {},
        "attention": {"beam": 10},
    }
    # A wrong subword often changes the number of tokens, which sasd cannot mend.
    default = "sasd" if vocabulary.syllabic else "rescore"
    # The pause and the length at which WeNet's runtime ends a segment.
    common = {"chunk_frames": config.chunk_frames, "silence_ms": 1000, "max_segment_s": 20.0}
    return Family(
        name=source,
        language=published.language if published else vocabulary.language,
        clock=drafter,
        drafter=drafter,
        verifier=verifier,
        bridge=vocabulary,
        abilities=Abilities(
            final_from_chunks=True,
            shares_encoder=True,
            shares_vocabulary=True,
            incremental=True,
            reads_backward=verifier.backward is not None,
        ),
        decoders={name: common | searches[name] for name in (default, *searches)},
        # The rest of the position table is room for a lead-in and a last chunk.
        max_segment_s=MAX_POSITIONS * 0.6 * drafter.frame_samples / drafter.sample_rate,
    )


def _try_out(drafter: ConformerDrafter, verifier: AttentionVerifier) -> None:
    """Run one frame through the networks, so that shapes that do not fit fail now and not in a stream."""
    options = Options(chunk_frames=1)
    samples = np.zeros(drafter.samples_needed(1, options), np.float32)
    (frames,) = drafter.encode([Chunk(drafter.start(options), samples, last=True)])
    for direction in filter(None, (verifier, verifier.backward)):
        (context,) = direction.listen([Audio(samples, frames.states)])
        direction.extend([Extension(context, [Branch((), direction.prompt(context), 1)])])
