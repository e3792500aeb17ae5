"""A loaded model, and the sessions opened on it."""

import os
from collections.abc import Mapping
from typing import Any

from draftline.streaming.engine import Engine
from draftline.streaming.errors import OptionError
from draftline.streaming.models.campplus.loading import SpeakerModel
from draftline.streaming.models.family import Family
from draftline.streaming.models.loading import load_family
from draftline.streaming.options import DECODERS, Options, reject_unknown
from draftline.streaming.presets import load_config
from draftline.streaming.resume import decode_state
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.session import Session


class Recognizer:
    """Weights are shared by all of its sessions, on any thread."""

    def __init__(
        self, family: Family, threads: int = 1, speaker_model: SpeakerModel | None = None, **options: Any
    ) -> None:
        self.family = family
        self.speaker_model = speaker_model or SpeakerModel()
        self.threads = threads
        self.engine = Engine(threads)
        self._options = options
        if self.resolve().diarize:
            self.speaker_model.load()

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        config: str | os.PathLike[str] | None = None,
        drafter: str | os.PathLike[str] | None = None,
        speaker_model: str | os.PathLike[str] | None = None,
        language: str | None = None,
        precision: str | None = None,
        device: str | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> Recognizer:
        """Load a model by name or path. Arguments override the preset. `options` are session defaults."""
        chosen = {"model": model, "drafter": drafter, "language": language, "precision": precision}
        settings = {**(load_config(os.fspath(config)) if config else {}), **_given({**chosen, **options})}
        source, drafting, precision = (settings.pop(key, None) for key in ("model", "drafter", "precision"))
        asked = Options().updated(settings)  # A mistyped option should not wait for a download.
        runtime = Runtime.choose(precision or "auto", device or "cpu")
        speakers = SpeakerModel(speaker_model, runtime)
        if speaker_model is not None:
            speakers.load()
        source, drafting = source and os.fspath(source), drafting and os.fspath(drafting)
        family = load_family(source, drafting, asked.language, runtime, translate=asked.translate)
        threads = (os.process_cpu_count() or 1) if threads is None else threads
        return cls(family, threads, speakers, **settings)

    def resolve(self, **options: Any) -> Options:
        """The options that a session would have: these, over the recognizer's, over the model's defaults."""
        settings, decoders = {**self._options, **_given(options)}, self.family.decoders
        decoder = str(settings.setdefault("decoder", next(iter(decoders))))
        reject_unknown([decoder], DECODERS, "decoder")
        if decoder not in decoders:
            raise OptionError(f"{decoder} does not work with {self.family.name}: use {', '.join(decoders)}")
        resolved = Options().updated({**decoders[decoder], **settings})
        self.family.check(resolved)
        return self.family.in_force(resolved)

    def session(
        self,
        sample_rate: int = 16_000,
        *,
        start_sample: int = 0,
        first_index: int = 0,
        resume_state: str = "",
        **options: Any,
    ) -> Session:
        """Open a stream. To resume, pass the last final's `resume_sample`, `index + 1` and `resume_state`."""
        resolved, state = self.resolve(**options), decode_state(resume_state)
        network = self.speaker_model.load() if resolved.diarize else None
        return Session(
            self.engine.advance, self.family, resolved, sample_rate, start_sample, first_index, state, network
        )


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
