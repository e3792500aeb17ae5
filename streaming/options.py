"""A session's options. Each model family overrides some of these defaults."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from streaming.errors import OptionError

DECODERS = ("sasd", "ssd", "greedy", "rescore", "attention")
PRECISIONS = ("auto", "int8", "float32")
WHOLE_SEGMENT = -1
LIVE_STEP_S, FILE_STEP_S = 2.0, 120.0
"""The most audio that one step takes from a session."""
MAX_HOTWORDS = 5000
MAX_HOTWORD_CHARACTERS = 100


def _within(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True, slots=True)
class Options:
    """Validated once, on construction. Every cost that a caller can choose has an upper bound."""

    decoder: str = "ssd"

    chunk_frames: int = _within(16, WHOLE_SEGMENT, 512)
    """Encoder frames per chunk. -1 drafts each segment whole, with no partials: the setting for files."""
    lookahead_frames: int = _within(0, 0, 128)
    """Later frames that a frame sees before its draft is settled."""
    left_frames: int = _within(-1, -1, 4096)
    """Earlier frames that a chunk sees; -1 is all. In a whole segment, wav2vec2 sees half each way."""

    partials: bool = True
    correction_interval_ms: int = _within(1000, 100, 60_000)
    """Audio between two corrections of a partial, where correcting means encoding the segment again."""

    endpointing: bool = True
    """False makes all audio between flushes one segment, silence included, up to `max_segment_s`."""
    silence_ms: int = _within(500, 100, 10_000)
    """The pause that ends a finished sentence."""
    hesitation_ms: int = _within(1500, 100, 10_000)
    """The pause that ends a segment even in mid-sentence."""
    max_segment_s: float = _within(15.0, 3, 120)

    beam: int = _within(1, 1, 32)
    nbest: int = _within(1, 1, 32)
    ctc_weight: float = _within(0.0, 0, 1)
    reverse_weight: float = _within(0.0, 0, 1)
    """rescore: the share of the right-to-left decoder."""
    confidence_threshold: float = _within(0.99, 0, 1)
    """sasd: draft tokens below this are doubtful."""
    settle_frames: int = _within(4, 0, 64)
    """sasd: frames encoded after a token before it is corrected."""
    gate_entropy: float = _within(0.7, 0, 20)
    """ssd: a draft whose frames all have less entropy, in nats, is accepted as it is. 0 shuts the gate."""
    accept_probability: float = _within(0.2, 0, 1)
    """ssd: a draft token this probable is kept even if the verifier prefers another. 1 is strict."""
    redraft: bool = True
    """ssd: after a rejection, return to the draft. False decodes the rest token by token."""

    hotwords: tuple[str, ...] = ()
    hotword_boost: float = _within(3.0, 0, 20)

    def __post_init__(self) -> None:
        if self.decoder not in DECODERS:
            raise OptionError(f"decoder must be one of {', '.join(DECODERS)}, not {self.decoder!r}")
        object.__setattr__(self, "hotwords", _clean_hotwords(self.hotwords))
        for spec in fields(self):
            value = getattr(self, spec.name)
            if spec.type is bool and not isinstance(value, bool):
                raise OptionError(f"{spec.name} must be true or false, not {value!r}")
            if "range" in spec.metadata:
                low, high = spec.metadata["range"]
                kind, types = ("a whole number", int) if spec.type is int else ("a number", (int, float))
                if isinstance(value, bool) or not isinstance(value, types) or not low <= value <= high:
                    raise OptionError(f"{spec.name} must be {kind} from {low} to {high}, not {value!r}")
        if self.chunk_frames == 0:
            raise OptionError("chunk_frames must be positive, or -1 for whole segments")

    def updated(self, changes: Mapping[str, Any]) -> "Options":
        """Return a copy with `changes` applied. An unknown key is an error."""
        reject_unknown(changes, OPTION_NAMES)
        return replace(self, **changes)


OPTION_NAMES = tuple(spec.name for spec in fields(Options))


def reject_unknown(names: Collection[str], known: Collection[str], what: str = "option") -> None:
    """Raise for the first unknown name, suggesting the nearest known one."""
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name[:100], known, n=1, cutoff=0.6)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
            raise OptionError(f"unknown {what} {name[:100]!r}: {hint}")


def _clean_hotwords(phrases: object) -> tuple[str, ...]:
    if not isinstance(phrases, list | tuple | set) or not all(isinstance(p, str) for p in phrases):
        raise OptionError("hotwords must be a list of phrases")
    if len(phrases) > MAX_HOTWORDS:
        raise OptionError(f"{len(phrases)} hotwords is over the limit of {MAX_HOTWORDS}")
    if any(len(phrase) > MAX_HOTWORD_CHARACTERS for phrase in phrases):
        raise OptionError(f"a hotword is over the limit of {MAX_HOTWORD_CHARACTERS} characters")
    return tuple(dict.fromkeys(" ".join(phrase.split()) for phrase in phrases if phrase.strip()))
