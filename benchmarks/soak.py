"""Hold a server at capacity on loopback while clients join, stall and are killed. Prints JSON.

    python benchmarks/soak.py MANIFEST [--minutes 20] [--diarize] [any flag of draftline serve]

It exits with 1 if memory grew, a session was left behind, or steady streams' words changed. Linux only.
"""

import argparse
import asyncio
import difflib
import itertools
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from os import environ
from threading import Thread
from typing import Any

import numpy as np
import soxr
from prometheus_client.parser import text_string_to_metric_families
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from draftline import Final
from draftline.frontends.audio.downmix import Samples
from draftline.frontends.audio.files import read_audio
from draftline.frontends.client.stream import RemoteStream
from draftline.frontends.evaluation.manifests import read_manifest
from draftline.frontends.wire.terms import TOKEN_VARIABLE, ServerError

RATE = 16_000
PACKET = RATE // 20
CLIPS_IN_A_TALK = 4
STEADY_SHARE = 0.75
WARM_UP_SHARE = 0.25
MAX_GROWTH_PERCENT = 5.0
MAX_CHANGED_PERCENT = 0.04
"""Of words: about one in every hundred finals."""
PROTOCOLS = {
    "/v1/stream": ({"type": "start"}, {"type": "end"}),
    "/": ({"signal": "start", "continuous_decoding": True}, {"signal": "end"}),
    f"/v1/listen?encoding=linear16&sample_rate={RATE}&interim_results=true": (
        {"type": "KeepAlive"},
        {"type": "CloseStream"},
    ),
}


@dataclass
class Soak:
    address: str
    talks: list[Samples]
    options: dict[str, Any]
    until: float = 0.0
    alone: list[list[str]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    partial_delays: list[float] = field(default_factory=list)
    final_delays: list[float] = field(default_factory=list)

    def metrics(self) -> dict[str, float]:
        connection = HTTPConnection(self.address, timeout=30)
        connection.request("GET", "/metrics")
        figures: dict[str, float] = {}
        for family in text_string_to_metric_families(connection.getresponse().read().decode()):
            for sample in family.samples:
                figures[":".join([sample.name.removeprefix("draftline_"), *sample.labels.values()])] = (
                    sample.value
                )
        connection.close()
        return figures

    async def run_alone(self) -> None:
        for talk in self.talks:
            async with RemoteStream(self.address, **self.options) as stream:
                await stream.send(talk)
                await stream.end()
                self.alone.append(words([event async for event, _ in stream if isinstance(event, Final)]))

    async def steady(self, stream: RemoteStream, rng: random.Random) -> None:
        """One connection for the whole run. A flush ends each talk, so that it can be compared."""
        await asyncio.sleep(rng.uniform(0, 3))
        began, sent = time.monotonic(), 0
        finals: list[Final] = []
        spans: list[tuple[int, float, float]] = []

        async def listen() -> None:
            async for event, _ in stream:
                now_s = time.monotonic() - began
                if isinstance(event, Final):
                    finals.append(event)
                    self.final_delays.append(now_s - event.end)
                else:
                    self.partial_delays.append(now_s - event.audio_end)

        async with asyncio.TaskGroup() as group:
            group.create_task(listen())
            while time.monotonic() < self.until:
                number = rng.randrange(len(self.talks))
                talk = self.talks[number]
                await paced(talk, stream.send, began + sent / RATE)
                spans.append((number, sent / RATE, (sent := sent + len(talk)) / RATE))
                group.create_task(stream.flush())
                await asyncio.sleep(0)
            await stream.end()
        self.counts["labelled"] += sum(final.speaker is not None for final in finals)
        for number, start_s, end_s in spans:
            found = words([final for final in finals if start_s <= (final.start + final.end) / 2 < end_s])
            same = sum(
                run.size
                for run in difflib.SequenceMatcher(
                    None, self.alone[number], found, autojunk=False
                ).get_matching_blocks()
            )
            self.counts["words_compared"] += max(len(found), len(self.alone[number]))
            self.counts["words_same"] += same

    async def visitor(self, rng: random.Random) -> None:
        """Joins again and again, by any protocol, and ends politely, after a stall, or with a reset."""
        while time.monotonic() < self.until:
            path, fate = rng.choice(list(PROTOCOLS)), rng.choice(["ended", "stalled", "killed"])
            start, end = map(json.dumps, PROTOCOLS[path])
            talk = (rng.choice(self.talks)[: rng.randrange(RATE, 10 * RATE)].clip(-1, 1) * 32767).astype(
                "<i2"
            )
            try:
                # It reads nothing until its end, so it is a slow reader as well.
                async with connect(f"ws://{self.address}{path}", proxy=None, ping_interval=None) as socket:
                    await socket.send(start)
                    await paced(talk, lambda packet: socket.send(packet.tobytes()), time.monotonic())
                    if fate == "killed":
                        socket.transport.abort()
                    else:
                        await asyncio.sleep(4 if fate == "stalled" else 0)
                        await socket.send(end)
                        async for _ in socket:
                            pass
                self.counts[fate] += 1
            except InvalidStatus as refusal:
                if refusal.response.status_code != 503:
                    raise
                self.counts["refused"] += 1
                await asyncio.sleep(rng.uniform(0.2, 1))

    async def sample(self) -> list[dict[str, float]]:
        samples = []
        while time.monotonic() < self.until:
            samples.append(await asyncio.to_thread(self.metrics))
            await asyncio.sleep(1)
        return samples

    async def run(self, seconds: float, seed: int) -> dict[str, Any]:
        await self.run_alone()
        capacity = int(self.metrics()["capacity"])
        streams = [
            await RemoteStream(self.address, reconnect_s=0, **self.options).__aenter__()
            for _ in range(round(STEADY_SHARE * capacity))
        ]
        seeds = map(random.Random, itertools.count(seed))
        self.until = time.monotonic() + seconds
        async with asyncio.timeout(seconds + 300), asyncio.TaskGroup() as group:
            for stream in streams:
                group.create_task(self.steady(stream, next(seeds)))
            # One more than fits, so that the server stays full and has to refuse.
            for _ in range(capacity - len(streams) + 1):
                group.create_task(self.visitor(next(seeds)))
            samples = await self.sample()
        await asyncio.sleep(2)
        return {
            "seconds": seconds,
            "capacity": capacity,
            "steady_streams": len(streams),
            **self.report(samples, seconds),
        }

    def report(self, samples: list[dict[str, float]], seconds: float) -> dict[str, Any]:
        first, last, after = samples[0], samples[-1], self.metrics()
        warm = [sample["process_resident_memory_bytes"] / 2**20 for sample in samples]
        memory = [
            round(float(np.median(part)), 1)
            for part in np.array_split(warm[int(WARM_UP_SHARE * len(warm)) :], 5)
        ]
        growth = 100 * (max(memory) / memory[0] - 1)
        changed = 100 * (1 - self.counts["words_same"] / self.counts["words_compared"])
        left = int(after["sessions"] + after["streams"])
        failures = int(after.get("errors_total:internal", 0))

        def rise(name: str) -> float:
            return last[name] - first[name]

        return {
            "mean_streams": round(float(np.mean([sample["streams"] for sample in samples])), 1),
            "visitors": {fate: self.counts[fate] for fate in ("ended", "stalled", "killed", "refused")},
            "memory_mib_by_fifth_after_warm_up": memory,
            "memory_growth_percent": round(growth, 2),
            "sessions_left": left,
            "internal_errors": failures,
            "finals_with_a_speaker": self.counts["labelled"],
            "words_compared": self.counts["words_compared"],
            "words_changed_percent": round(changed, 2),
            "partial_after_its_audio_ms": percentiles(self.partial_delays),
            "final_after_speech_ms": percentiles(self.final_delays),
            "cores_used": round(rise("process_cpu_seconds_total") / seconds, 2),
            "cpu_per_audio_s": round(rise("process_cpu_seconds_total") / rise("audio_seconds_total"), 4),
            "mean_batch": round(rise("batch_size_sum") / rise("batch_size_count"), 2),
            "passed": growth <= MAX_GROWTH_PERCENT
            and changed <= MAX_CHANGED_PERCENT
            and not (left or failures),
        }


async def paced(samples: Any, send: Callable[[Any], Awaitable[None]], began: float) -> None:
    for first in range(0, len(samples), PACKET):
        packet = samples[first : first + PACKET]
        await asyncio.sleep(began + (first + len(packet)) / RATE - time.monotonic())
        await send(packet)


def words(finals: list[Final]) -> list[str]:
    """Where finals are parted between speakers depends on the voices that came before. Words do not."""
    return [word.word for final in finals for word in final.words]


def percentiles(seconds: list[float]) -> dict[str, int]:
    return {f"p{rank}": round(1000 * float(np.percentile(seconds, rank))) for rank in (50, 95, 99)}


def read_talks(manifest: str, count: int, rng: random.Random) -> list[Samples]:
    """Each is a few recordings, with a second of silence after each."""
    utterances, pause = read_manifest(manifest), np.zeros(RATE, np.float32)
    talks = []
    for _ in range(count):
        clips = [
            soxr.resample(*read_audio(each.audio), RATE)
            for each in rng.choices(utterances, k=CLIPS_IN_A_TALK)
        ]
        talks.append(np.concatenate([part for clip in clips for part in (clip, pause)]))
    return talks


@contextmanager
def server(flags: list[str]) -> Iterator[str]:
    command = [sys.executable, "-m", "draftline", "serve", *flags, "--host", "127.0.0.1", "--port", "0"]
    environment = {name: value for name, value in environ.items() if name != TOKEN_VARIABLE}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stderr
        try:
            for line in process.stderr:
                print(line, end="", file=sys.stderr)
                if address := re.search(r"127\.0\.0\.1:\d+", line):
                    Thread(target=sys.stderr.writelines, args=(process.stderr,), daemon=True).start()
                    yield address[0]
                    return
            raise ServerError("unreachable", "the server did not start")
        finally:
            process.terminate()
            process.wait()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("manifest")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--talks", type=int, default=12, help="how many different talks the streams replay")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--diarize", action="store_true", help="the steady streams ask for speakers")
    args, serve_flags = parser.parse_known_args()
    talks = read_talks(args.manifest, args.talks, random.Random(args.seed))
    with server(serve_flags + ["--diarize"] * args.diarize) as address:
        figures = asyncio.run(
            Soak(address, talks, {"diarize": args.diarize}).run(60 * args.minutes, args.seed)
        )
    print(json.dumps(figures, indent=2))
    return 0 if figures["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
