"""A session's options. Each model family overrides some of these defaults."""

import difflib
import unicodedata
from collections.abc import Collection, Mapping
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta, Struct, structs

from draftline.streaming.errors import OptionError
from draftline.streaming.languages import language_codes
from draftline.streaming.tuning import (
    AlignmentTuning,
    DetectionTuning,
    HotwordTuning,
    PartialTuning,
    SasdTuning,
    SsdTuning,
    UndraftedTuning,
)

DECODERS = ("sasd", "ssd", "greedy", "rescore", "attention")
PRECISIONS = ("auto", "int8", "float32")
WHOLE_SEGMENT = -1
LIVE_STEP_S, FILE_STEP_S = 2.0, 120.0
"""The most audio that one step takes from a session."""
MAX_HOTWORDS = 5000
MAX_HOTWORD_CHARACTERS = 100
MAX_SPEAKERS = 32
MAX_NAME_CHARACTERS = 64


_SEARCHES = ("sasd", "ssd", "rescore", "attention")
_READ_ONLY_BY = {
    **dict.fromkeys(("beam", "nbest", "hotwords", "hotword_boost", "hotword", "alignment"), _SEARCHES),
    **dict.fromkeys(("translate", "undrafted", "detection"), ("sasd", "ssd", "attention")),
    **dict.fromkeys(("correction_interval_ms", "partial"), ("sasd", "ssd", "attention")),
    **dict.fromkeys(("confidence_threshold", "settle_frames", "sasd"), ("sasd",)),
    **dict.fromkeys(("gate_entropy", "accept_probability", "hold_confidence", "redraft"), ("ssd",)),
    "ssd": ("ssd", "attention"),
    "ctc_weight": ("sasd", "ssd", "rescore"),
    "reverse_weight": ("rescore",),
}


class Options(Struct, frozen=True, kw_only=True):
    """Validated once, on construction. Every cost that a caller can choose has an upper bound."""

    decoder: str = "ssd"

    language: str | None = None
    """A tag such as `pt-BR`, or several parted by commas to choose among. None, or `auto`, detects any."""
    translate: bool = False
    """Write English, whatever is spoken."""

    chunk_frames: Annotated[int, Meta(ge=WHOLE_SEGMENT, le=512)] = 16
    """Encoder frames per chunk. -1 drafts each segment whole, with no partials: the setting for files."""
    lookahead_frames: Annotated[int, Meta(ge=0, le=128)] = 0
    """Later frames that a frame sees before its draft is settled."""
    left_frames: Annotated[int, Meta(ge=-1, le=4096)] = -1
    """Earlier frames that a chunk sees; -1 is all. In a whole segment, wav2vec2 sees half each way."""
    block_frames: Annotated[int, Meta(ge=0, le=512)] = 0
    """Frames of a live final's draft that Parakeet settles at a time. 0 drafts it whole, at its end."""

    partials: bool = True
    preview_interval_ms: Annotated[int, Meta(ge=0, le=60_000)] = 0
    """Audio between two drafts of a partial inside a chunk, if finals do not build on chunks. 0 is none."""
    correction_interval_ms: Annotated[int, Meta(ge=100, le=60_000)] = 1000
    """Audio between two corrections of a partial, where correcting means encoding the segment again."""

    endpointing: bool = True
    """False makes all audio between flushes one segment, silence included, up to `max_segment_s`."""
    silence_ms: Annotated[int, Meta(ge=100, le=10_000)] = 500
    """The pause that ends a finished sentence."""
    hesitation_ms: Annotated[int, Meta(ge=100, le=10_000)] = 1500
    """The pause that ends a segment even in mid-sentence."""
    max_segment_s: Annotated[float, Meta(ge=3, le=120)] = 15.0

    turns: bool = False
    """Also give `SpeechStart` and `TurnEnd`, and end a segment when its turn ends."""
    turn_patience: Annotated[float, Meta(ge=0.25, le=8)] = 1.0
    """Multiplies the pause that ends a turn: more cuts fewer speakers off, and answers later."""

    beam: Annotated[int, Meta(ge=1, le=32)] = 1
    nbest: Annotated[int, Meta(ge=1, le=32)] = 1
    ctc_weight: Annotated[float, Meta(ge=0, le=1)] = 0.0
    reverse_weight: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """rescore: the share of the right-to-left decoder."""
    confidence_threshold: Annotated[float, Meta(ge=0, le=1)] = 0.99
    """sasd: draft tokens below this are doubtful."""
    settle_frames: Annotated[int, Meta(ge=0, le=64)] = 4
    """sasd: frames encoded after a token before it is corrected."""
    gate_entropy: Annotated[float, Meta(ge=0, le=20)] = 0.7
    """ssd: a draft whose frames all have less entropy, in nats, is accepted as it is. 0 shuts the gate."""
    accept_probability: Annotated[float, Meta(ge=0, le=1)] = 0.2
    """ssd: a draft token this probable is kept even if the verifier prefers another. 1 is strict."""
    hold_confidence: Annotated[float, Meta(ge=0, le=1)] = 1.0
    """ssd: a draft word more confident than this is kept, whatever the verifier writes. 1 holds none."""
    redraft: bool = True
    """ssd: after a rejection, return to the draft. False decodes the rest token by token."""

    numerals: bool = True
    """False keeps numbers, amounts and e-mail addresses as they were spoken."""
    hotwords: tuple[str, ...] = ()
    hotword_boost: Annotated[float, Meta(ge=0, le=20)] = 3.0

    diarize: bool = False
    """Say who spoke each word, and end a final where the voice changes."""
    min_speakers: Annotated[int, Meta(ge=1, le=MAX_SPEAKERS)] = 1
    max_speakers: Annotated[int, Meta(ge=1, le=MAX_SPEAKERS)] = MAX_SPEAKERS
    keep_bleed: bool = False
    """In a stream with a session for each channel, also write a voice on the channels that overhear it."""

    alignment: AlignmentTuning = AlignmentTuning()
    ssd: SsdTuning = SsdTuning()
    sasd: SasdTuning = SasdTuning()
    hotword: HotwordTuning = HotwordTuning()
    partial: PartialTuning = PartialTuning()
    undrafted: UndraftedTuning = UndraftedTuning()
    detection: DetectionTuning = DetectionTuning()

    def __post_init__(self) -> None:
        if self.decoder not in DECODERS:
            raise OptionError(f"decoder must be one of {', '.join(DECODERS)}, not {self.decoder!r}")
        structs.force_setattr(self, "hotwords", _clean_hotwords(self.hotwords))
        structs.force_setattr(self, "language", ",".join(language_codes(self.language)) or None)
        for name, kind in _types(Options).items():
            structs.force_setattr(self, name, _converted(name, getattr(self, name), kind))
        if self.chunk_frames == 0:
            raise OptionError("chunk_frames must be positive, or -1 for whole segments")
        if self.turns and not self.endpointing:
            raise OptionError("turns needs endpointing, which is off")
        if self.min_speakers > self.max_speakers:
            raise OptionError(f"min_speakers, {self.min_speakers}, is over max_speakers, {self.max_speakers}")

    def updated(self, changes: Mapping[str, Any]) -> Options:
        """Return a copy with `changes` applied. Tuning has keys such as `ssd.candidates`."""
        reject_unknown(changes, OPTION_NAMES, also=TUNING_NAMES)
        values = structs.asdict(self)
        for key, value in changes.items():
            group, _, name = key.rpartition(".")
            if group:
                value = _converted(key, value, _types(_TUNING[group])[name])
                key, value = group, structs.replace(values[group], **{name: value})
            values[key] = value
        return Options(**values)

    def get(self, key: str) -> Any:
        return attrgetter(key)(self)

    def in_force(self) -> dict[str, Any]:
        """The options and the tuning that this decoder reads."""
        return {
            key: self.get(key)
            for key in (*OPTION_NAMES, *TUNING_NAMES)
            if self.decoder in _READ_ONLY_BY.get(key.partition(".")[0], DECODERS)
        }

    def __repr__(self) -> str:
        return f"Options({', '.join(f'{key}={value!r}' for key, value in self.in_force().items())})"


@cache
def _types(struct: type[Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in structs.fields(struct)}


_TUNING = {name: kind for name, kind in _types(Options).items() if hasattr(kind, "__struct_fields__")}
OPTION_NAMES = tuple(name for name in _types(Options) if name not in _TUNING)
TUNING_NAMES = tuple(f"{group}.{name}" for group, kind in _TUNING.items() for name in _types(kind))


def _converted(name: str, value: Any, kind: Any) -> Any:
    try:
        # msgspec refuses the subclasses of float that NumPy's arithmetic gives.
        return msgspec.convert(float(value) if isinstance(value, float) else value, kind)
    except msgspec.ValidationError as error:
        raise OptionError(f"{name} must be {_describe(kind) or f'valid ({error})'}, not {value!r}") from None


def _describe(kind: Any) -> str | None:
    match get_args(kind):
        case (number, Meta() as bounds) if number in (int, float):
            low = f"from {bounds.ge}" if bounds.gt is None else f"above {bounds.gt}, up"
            return f"a {'whole ' * (number is int)}number {low} to {bounds.le}"
    return "true or false" if kind is bool else None


def reject_unknown(
    names: Collection[str], known: Collection[str], what: str = "option", *, also: Collection[str] = ()
) -> None:
    """Raise for the first unknown name, suggesting the nearest. Those in `also` are too many to list."""
    for name in names:
        if name not in known and name not in also:
            nearest = difflib.get_close_matches(name[:100], [*known, *also], n=1, cutoff=0.6)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
            raise OptionError(f"unknown {what} {name[:100]!r}: {hint}")


def voice_name(name: object) -> str:
    """A name for an enrolled voice, checked, with single spaces."""
    text = " ".join(name.split()) if isinstance(name, str) else ""
    controls = any(unicodedata.category(character) in ("Cc", "Cs") for character in text)
    if controls or not 0 < len(text) <= MAX_NAME_CHARACTERS:
        raise OptionError(f"a voice's name must be plain text of 1 to {MAX_NAME_CHARACTERS} characters")
    if text.isdecimal():
        raise OptionError(f"a voice cannot be named {text}: numbers label the voices that have no name")
    return text


def _clean_hotwords(phrases: object) -> tuple[str, ...]:
    if not isinstance(phrases, list | tuple | set) or not all(isinstance(p, str) for p in phrases):
        raise OptionError("hotwords must be a list of phrases")
    if len(phrases) > MAX_HOTWORDS:
        raise OptionError(f"{len(phrases)} hotwords is over the limit of {MAX_HOTWORDS}")
    if any(len(phrase) > MAX_HOTWORD_CHARACTERS for phrase in phrases):
        raise OptionError(f"a hotword is over the limit of {MAX_HOTWORD_CHARACTERS} characters")
    return tuple(dict.fromkeys(" ".join(phrase.split()) for phrase in phrases if phrase.strip()))
