"""A small seeded Granite Speech model, and what `transformers` makes of it unaided."""

import json
from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoTokenizer,
    GPT2Tokenizer,
    GraniteSpeechConfig,
    GraniteSpeechForConditionalGeneration,
)
from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

from draftline.streaming.events import Final
from tests.support import read_audio

SAMPLE = Path(__file__).parents[2] / "demo" / "sample.flac"
SPEECH = read_audio(SAMPLE)
INSTRUCTION = "<|audio|>can you transcribe the speech into a written format?"
BLOCK_FRAMES = 40
END = "<|end_of_text|>"
LETTERS = "etaoinshré"
WHOLE = {"endpointing": False, "chunk_frames": -1}
STRICT = {"gate_entropy": 0, "accept_probability": 1}

_TEMPLATE = (
    "{% for message in messages %}USER: {{ message['content'] }}\n{% endfor %}"
    "{% if add_generation_prompt %} ASSISTANT:{% endif %}"
)


def clip(start_s, seconds):
    return SPEECH[round(start_s * 16000) :][: round(seconds * 16000)]


# On these the model ends its text within the search's bound on length. One has a frame more than n // 320.
CLIPS = [clip(0.3, 1.0), clip(1, 1.513), clip(3, 2.2), clip(4, 2.0), clip(8.3, 2.5), clip(12, 1.9)]


def save(folder):
    """Sharded bfloat16 weights under the published names, with the published multipliers."""
    tokenizer = _tokenizer()
    audio_token, end = tokenizer.convert_tokens_to_ids(["<|audio|>", END])
    small = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = GraniteSpeechConfig(
        encoder_config={
            "num_layers": 2,
            "hidden_dim": 32,
            "num_heads": 2,
            "output_dim": 348,
            "context_size": BLOCK_FRAMES,
        },
        projector_config={**small, "encoder_hidden_size": 32, "cross_attention_frequency": 1},
        text_config={
            **small,
            "num_key_value_heads": 2,
            "vocab_size": len(tokenizer),
            "eos_token_id": end,
            "bos_token_id": end,
            "attention_multiplier": 0.125,
            "embedding_multiplier": 12.0,
            "residual_multiplier": 0.22,
            "logits_scaling": 8.0,
        },
        audio_token_index=audio_token,
        has_lora_adapter=False,
        tie_word_embeddings=False,
    )
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(4)
        model = GraniteSpeechForConditionalGeneration(config).eval()
        _enliven(model, tokenizer)
    model.bfloat16().save_pretrained(folder, max_shard_size="200KB")
    tokenizer.save_pretrained(folder)


def _tokenizer():
    trained = ByteLevelBPETokenizer()
    text = [INSTRUCTION[9:], "the rain is on the stone and in the east", "USER Keywords é"]
    trained.train_from_iterator(text, vocab_size=400, min_frequency=1, show_progress=False)
    bpe = json.loads(trained.to_str())["model"]
    tokenizer = GPT2Tokenizer(
        bpe["vocab"], [tuple(pair) for pair in bpe["merges"]], unk_token=END, bos_token=END, eos_token=END
    )
    tokenizer.add_special_tokens({"pad_token": "<|pad|>", "additional_special_tokens": ["<|audio|>"]})
    tokenizer.chat_template = _TEMPLATE
    return tokenizer


def _enliven(model, tokenizer):
    """Fresh weights ignore their input. These write letters that depend on it, and end after a few."""
    for name, weight in model.named_parameters():
        if weight.dim() > 1 and "embed_tokens" not in name:
            weight.normal_(0, 1.5 * weight[0].numel() ** -0.5)
    model.model.projector.linear.weight /= 12
    model.model.language_model.embed_tokens.weight.normal_(0, 0.03)

    encoder = model.model.encoder
    features = reference_features(SPEECH)
    encoder.input_linear.bias.copy_(-encoder.input_linear.weight @ features.mean(0))
    encoder.out.weight *= 1.5
    encoder.out.bias.fill_(-30)
    states = encoder(features[None]).last_hidden_state[0]
    labels = [0, *map(ord, f" {LETTERS}")]
    encoder.out.bias[labels] = -(encoder.out.weight @ states.mean(0))[labels]
    encoder.out.bias[0] += 1.5

    wanted = [set(tokenizer.decode([token])) <= set(f" {LETTERS}") for token in range(len(tokenizer))]
    model.lm_head.weight *= torch.where(torch.tensor(wanted), 16.0, 0.1)[:, None]
    model.lm_head.weight[tokenizer.eos_token_id] *= 400


def reference_features(samples):
    """The published extractor's settings, computed by the NumPy spectrogram in `transformers`."""
    filters = mel_filter_bank(257, 80, 0, 8000, 16000, norm=None, mel_scale="htk")
    window = window_function(400, "hann", frame_length=512)
    log_mel = spectrogram(samples, window, 512, 160, power=2.0, mel_filters=filters, log_mel="log10").T
    log_mel = torch.from_numpy(log_mel.clip(log_mel.max() - 8)) / 4 + 1
    return log_mel[: len(log_mel) - len(log_mel) % 2].reshape(-1, 160)


class Reference:
    """The model through its own `forward` and `generate`, with no cache of ours."""

    def __init__(self, source):
        self.model = GraniteSpeechForConditionalGeneration.from_pretrained(source, dtype=torch.float32)
        self.tokenizer = AutoTokenizer.from_pretrained(source)
        self.end = self.tokenizer.eos_token_id

    def inputs(self, samples, tokens=(), instruction=INSTRUCTION):
        features = reference_features(samples)
        turn = [{"role": "user", "content": instruction}]
        text = self.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        text = text.replace("<|audio|>", "<|audio|>" * (-(-len(features) // 15) * 3))
        ids = torch.tensor([[*self.tokenizer(text).input_ids, *tokens]])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids), "input_features": features[None]}

    @torch.no_grad()
    def ctc(self, samples):
        encoder = self.model.model.encoder
        return encoder.out(encoder(reference_features(samples)[None]).last_hidden_state[0]).log_softmax(1)

    def draft(self, samples):
        """The text, and the largest entropy of a frame."""
        log_probs = self.ctc(samples)
        text = "".join(chr(label) for label in log_probs.argmax(1).unique_consecutive().tolist() if label)
        return " ".join(text.split()), float(-(log_probs.exp() * log_probs).sum(1).min())

    def tokens(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def text(self, tokens):
        return " ".join(self.tokenizer.decode(tokens).split())

    @torch.no_grad()
    def log_probs(self, samples, tokens):
        """[tokens + 1, vocabulary]"""
        return self.model(**self.inputs(samples, tokens)).logits[0, -len(tokens) - 1 :].log_softmax(1)

    def probabilities(self, samples, tokens):
        """Of each token, and then of the end."""
        rows = self.log_probs(samples, tokens)
        return [float(row[token].exp()) for row, token in zip(rows, [*tokens, self.end], strict=True)]

    def generate(self, samples, prefix=(), most=200):
        """The tokens after `prefix`, without the end."""
        inputs = self.inputs(samples, prefix)
        output = self.model.generate(**inputs, max_new_tokens=most, do_sample=False, pad_token_id=self.end)
        return [token for token in output[0, inputs["input_ids"].shape[1] :].tolist() if token != self.end]


def finals(events):
    return [event for event in events if isinstance(event, Final)]


def transcribe(recognizer, samples, **options):
    """The finals of `samples` as one segment."""
    session = recognizer.session(**{**WHOLE, **options})
    return finals(session.feed(samples) + session.finish())
