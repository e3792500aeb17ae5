"""Small seeded drafters, and the two ways to run one."""

import json

import torch
import transformers

from draftline import Options
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.models.family import Chunk, frame_s

LIVE = Options(lookahead_frames=16, left_frames=32)


def whole(drafter, samples):
    return drafter.encode([Chunk(drafter.start(Options()), samples, True)])[0].log_probs


def live(drafter, samples, options=LIVE, step=1):
    """The draft of a pass at every `step`th part of a chunk."""
    state, draft = drafter.start(options), Draft(drafter.blank, frame_s(drafter))
    size = drafter.samples_needed(1, options) // step
    for start in range(0, len(samples), size):
        last = start + size >= len(samples)
        draft.append(drafter.encode([Chunk(state, samples[start : start + size], last)])[0])
    return torch.from_numpy(draft.log_probs)


def save_parakeet(folder, **changes):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    encoder = {**sizes, "subsampling_conv_channels": 8, "initializer_range": 0.2, **changes}
    with torch.inference_mode(False):
        config = transformers.ParakeetCTCConfig(vocab_size=40, pad_token_id=39, encoder_config=encoder)
        model = transformers.ParakeetForCTC(config).eval()
        model.save_pretrained(folder)
    transformers.ParakeetFeatureExtractor().save_pretrained(folder)
    return model


def save_wav2vec2(folder):
    """The variant with layer norms."""
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=128,
        conv_dim=[32] * 7,
        conv_bias=True,
        feat_extract_norm="layer",
        do_stable_layer_norm=True,
        initializer_range=0.05,
    )
    with torch.inference_mode(False):
        model = transformers.Wav2Vec2ForCTC(config).eval()
        model.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({"<pad>": 0}))
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"do_normalize": True, "sampling_rate": 16000})
    )
    return model
