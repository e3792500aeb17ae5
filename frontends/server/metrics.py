"""The figures at `/metrics`."""

from collections.abc import Sequence
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from draftline.frontends.server.policy import Step, Work
from draftline.frontends.wire.terms import Code
from draftline.streaming.events import Final, Stats

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 5, 10)
OUTCOMES = ("accepted", "verified", "regenerated")


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "draftline", "registry": self.registry}
        self.streams = Gauge("streams", "Stream slots in use, one for each recognised channel.", **own)
        self.capacity = Gauge("capacity", "Stream slots in all.", **own)
        self.uploads = Gauge("uploads", "Uploads being received or transcribed.", **own)
        self.sessions = Gauge("sessions", "Sessions that are still in memory.", **own)
        self.backlog = Gauge("backlog_seconds", "The most audio queued on any live stream.", **own)
        self.admitted = Counter("admitted", "Connections and uploads admitted.", ["protocol"], **own)
        self.errors = Counter("errors", "Refusals and failed streams.", ["code"], **own)
        self.dismissed = Counter("dismissed_connections", "Connections closed for want of a request.", **own)
        self.temporary = Gauge("temporary_bytes", "The room that temporary files hold.", **own)
        self._audio = Counter("audio_seconds", "Audio recognised.", **own)
        self._shed = Counter("shed_steps", "Partials that went uncorrected.", **own)
        self._tokens = Counter("tokens", "Tokens of finals, by how they were decided.", ["outcome"], **own)
        self._lag = Histogram("lag_seconds", "The wait of live audio for a worker.", buckets=SECONDS, **own)
        self._final_latency = Histogram(
            "final_latency_seconds", "From a live segment's last audio to its final.", buckets=SECONDS, **own
        )
        self._batch = Histogram("batch_size", "Sessions in a step.", buckets=(1, 2, 4, 8, 16, 32), **own)
        # A series that began at 1 would hide its first count from Prometheus's `rate` and `increase`.
        for code in set(get_args(Code)) - {"unreachable"}:
            self.errors.labels(code)
        for outcome in OUTCOMES:
            self._tokens.labels(outcome)
        self._stats = Stats()
        Gauge("acceptance_rate", "The share of final tokens taken from the draft.", **own).set_function(
            self._acceptance_rate
        )

    def record_step(self, step: Step[Any]) -> None:
        self._batch.observe(len(step.turns))
        self._shed.inc(not step.correct_partials)
        if step.work is Work.LIVE:
            for turn in step.turns:
                self._lag.observe(turn.lag_s)

    def record_results(self, audio_s: float, finals: Sequence[Final], live_latency_s: float | None) -> None:
        self._audio.inc(max(0.0, audio_s))
        for final in finals:
            self._stats += final.stats
            for outcome in OUTCOMES:
                self._tokens.labels(outcome).inc(getattr(final.stats, outcome))
            if live_latency_s is not None:
                self._final_latency.observe(live_latency_s)

    def _acceptance_rate(self) -> float:
        kept = self._stats.accepted + self._stats.verified
        return kept / total if (total := kept + self._stats.regenerated) else float("nan")
