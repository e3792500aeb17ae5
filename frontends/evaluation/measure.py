"""One setting on one test set."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from draftline.frontends.evaluation.manifests import Utterance
from draftline.frontends.evaluation.scoring import Errors, Metric, count_errors
from draftline.frontends.evaluation.speakers import SpeakerErrors, score_speakers
from draftline.frontends.evaluation.turns import Turn
from draftline.frontends.recognition.recordings import Recording, transcribe_together
from draftline.frontends.transcripts.formats import transcript_text
from draftline.streaming.events import Final, Stats

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer

STAGES = ("gate", "verify", "fallback")
POOLED = "pooled"


@dataclass(frozen=True, slots=True)
class TestSet:
    name: str
    utterances: Sequence[Utterance]
    metric: Metric
    turns: Sequence[Sequence[Turn]] = ()
    """Who speaks in each utterance, if speakers are to be scored."""


@dataclass(frozen=True, slots=True)
class Outcome:
    utterance: Utterance
    hypothesis: str
    errors: Errors
    audio_s: float
    segments: list[Stats]
    problem: str | None
    speakers: SpeakerErrors


@dataclass(frozen=True, slots=True)
class Result:
    name: str
    metric: Metric
    outcomes: list[Outcome] = field(repr=False)
    cpu_s: float
    wall_s: float

    @property
    def errors(self) -> Errors:
        return sum((outcome.errors for outcome in self.outcomes), Errors())

    @property
    def speakers(self) -> SpeakerErrors:
        return sum((outcome.speakers for outcome in self.outcomes), SpeakerErrors())

    @property
    def audio_s(self) -> float:
        return sum(outcome.audio_s for outcome in self.outcomes)

    @property
    def stats(self) -> Stats:
        return sum((stats for outcome in self.outcomes for stats in outcome.segments), Stats())

    @property
    def stage_shares(self) -> dict[str, float]:
        """The share of segments that ended at each stage."""
        counts: Counter[str] = Counter(stats.stage for outcome in self.outcomes for stats in outcome.segments)
        return {stage: counts[stage] / max(counts.total(), 1) for stage in STAGES}

    @property
    def invented_per_minute(self) -> float | None:
        """Words written for the recordings whose reference is empty."""
        quiet = [outcome for outcome in self.outcomes if not outcome.utterance.text.strip()]
        minutes = sum(outcome.audio_s for outcome in quiet) / 60
        return sum(_word_count(outcome) for outcome in quiet) / minutes if minutes else None

    @property
    def cpu_per_audio_s(self) -> float | None:
        return self.cpu_s / self.audio_s if self.audio_s else None


def measure(
    recognizer: Recognizer,
    test_set: TestSet,
    options: dict[str, Any],
    progress: Callable[[float], object] = lambda _: None,
) -> Result:
    """An utterance that cannot be read counts with all of its words missing. Scoring is not timed."""
    recordings = (Recording(u.audio, str(u.audio), (u.start, u.end)) for u in test_set.utterances)
    heard = []
    finals: list[Final] = []
    cpu, wall = time.process_time(), time.perf_counter()
    for update in transcribe_together(recognizer, recordings, **options):
        finals += [event for event, _ in update.events if isinstance(event, Final)]
        if update.done:
            heard.append((finals, update))
            finals = []
            progress(len(heard) / len(test_set.utterances))
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    outcomes = []
    # One normaliser for the whole set, so that a misdetected clip does not change its own reference.
    written = Counter(final.language for finals, _ in heard for final in finals if final.language)
    language = max(written, key=written.__getitem__, default=recognizer.family.language)
    diarized = recognizer.resolve(**options).diarize
    for utterance, (finals, last), turns in zip_longest(test_set.utterances, heard, test_set.turns):
        text, words = transcript_text(finals), [word for final in finals for word in final.words]
        # A segment that was parted between speakers has its stats on the last part.
        segments = [final.stats for final in finals if final.reason != "speaker"]
        speakers = score_speakers(turns, words) if diarized and turns else SpeakerErrors()
        errors = count_errors(utterance.text, text, test_set.metric, language)
        outcomes.append(Outcome(utterance, text, errors, last.position_s, segments, last.problem, speakers))
    return Result(test_set.name, test_set.metric, outcomes, cpu, wall)


def pool(results: Sequence[Result]) -> list[Result]:
    """For each metric with several sets of speech, their errors over their words."""
    pooled = []
    for metric in dict.fromkeys(result.metric for result in results):
        parts = [result for result in results if result.metric == metric and result.errors.length]
        if len(parts) > 1:
            outcomes = [outcome for part in parts for outcome in part.outcomes]
            times = sum(part.cpu_s for part in parts), sum(part.wall_s for part in parts)
            pooled.append(Result(POOLED, metric, outcomes, *times))
    return pooled


def _word_count(outcome: Outcome) -> int:
    # Normalising drops "uh" and "hmm", but a user would see them.
    return max(outcome.errors.insertions, len(outcome.hypothesis.split()))
