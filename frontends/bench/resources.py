"""The CPU time and memory of whatever does the recognising."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import psutil
from prometheus_client.parser import text_string_to_metric_families

from draftline.frontends.client.stream import stream_url
from draftline.frontends.wire.terms import STREAM_PATH
from draftline.streaming.errors import OptionError

SAMPLE_EVERY_S = 0.5


class Reading(NamedTuple):
    cpu_s: float
    resident_bytes: float


Probe = Callable[[], Reading]
"""Raises `OptionError` when there is nothing to read."""


@dataclass(slots=True)
class Usage:
    cpu_s: float | None = None
    peak_bytes: float | None = None


def process_probe(pid: int) -> Probe:
    """A process on this machine, with its children."""

    def read_one(process: psutil.Process) -> Reading:
        times = process.cpu_times()
        cpu_s = times.user + times.system + times.children_user + times.children_system
        return Reading(cpu_s, process.memory_info().rss)

    def read() -> Reading:
        try:
            process = psutil.Process(pid)
            readings = [read_one(process)]
            for child in process.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    readings.append(read_one(child))
        except psutil.Error as error:
            raise OptionError(f"cannot watch process {pid}: {error}") from error
        return Reading(*map(sum, zip(*readings, strict=True)))

    return read


def metrics_url(address: str) -> str:
    """Where a Draftline server has its metrics."""
    parts = urlsplit(stream_url(address))
    path = parts.path.removesuffix(STREAM_PATH) + "/metrics"
    return parts._replace(scheme=parts.scheme.replace("ws", "http"), path=path, query="").geturl()


def same_origin(url: str, address: str) -> bool:
    """Whether a page has the scheme, host and port of the server at `address`."""
    return urlsplit(url)[:2] == urlsplit(metrics_url(address))[:2]


def metrics_probe(url: str, token: str | None) -> Probe:
    """Any page that has Prometheus's standard process metrics."""

    def read() -> Reading:
        try:
            request = Request(url)
            if token:
                request.add_unredirected_header("Authorization", f"Bearer {token}")
            with urlopen(request, timeout=5) as response:
                families = text_string_to_metric_families(response.read().decode())
            values = {sample.name: sample.value for family in families for sample in family.samples}
            return Reading(values["process_cpu_seconds_total"], values["process_resident_memory_bytes"])
        except KeyError as error:
            raise OptionError(f"the metrics page has no {error.args[0]}") from error
        except (OSError, ValueError, HTTPException) as error:
            raise OptionError(f"cannot read the metrics page: {error}") from error

    return read


@asynccontextmanager
async def watch(probe: Probe | None) -> AsyncIterator[Usage]:
    """The usage is filled in on leaving. It stays empty if the first or last reading fails."""
    usage = Usage()
    readings: list[Reading] = []

    async def sample() -> bool:
        with suppress(OptionError):
            if probe:
                readings.append(await asyncio.to_thread(probe))
                return True
        return False

    async def keep_sampling() -> None:
        while True:
            await asyncio.sleep(SAMPLE_EVERY_S)
            await sample()

    began = await sample()
    sampler = asyncio.create_task(keep_sampling())
    try:
        yield usage
    finally:
        sampler.cancel()
    if began and await sample():
        usage.cpu_s = readings[-1].cpu_s - readings[0].cpu_s
        usage.peak_bytes = max(reading.resident_bytes for reading in readings)
