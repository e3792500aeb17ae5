"""The delay and CPU that Ray adds, and two one-thread replicas against one, on two nodes on this machine.

Round trip: a flush with nothing pending, so no model runs. Delays and cores: `draftline bench` with --streams
live streams; the cores are those of the server and of all Ray's processes. Throughput: four clients for
each replica send --repeats copies of the sample as fast as it is taken, on the live path without partials.
Ray and the clients share the machine with the replicas. It needs Linux, and the model already downloaded.
"""

import argparse
import asyncio
import os
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path

import common
import numpy as np
import psutil
from ray_nodes import ISOLATED, descendants, is_isolated, serving, two_nodes

from draftline.frontends.audio.files import read_audio
from draftline.frontends.client.stream import RemoteStream

SAMPLE = Path(__file__).resolve().parents[1] / "demo/sample.flac"
CLIENTS_PER_REPLICA = 4
ROUND_TRIPS = 200


async def round_trip_ms(address):
    times = []
    async with RemoteStream(address) as stream:
        for _ in range(ROUND_TRIPS):
            began = time.perf_counter()
            await stream.flush()
            times.append(1000 * (time.perf_counter() - began))
    ranks = statistics.quantiles(times, n=20)
    return f"{ranks[9]:.1f} / {ranks[18]:.1f}"


async def throughput(address, replicas, repeats):
    """Audio seconds a second, and the texts."""
    sample, rate = read_audio(SAMPLE)
    speech = np.tile(sample, repeats)

    async def play():
        async with RemoteStream(address, rate, partials=False) as stream:
            await stream.send(speech)
            await stream.end()
            return common.final_text([event async for event, _ in stream])

    began = time.perf_counter()
    texts = await asyncio.gather(*(play() for _ in range(CLIENTS_PER_REPLICA * replicas)))
    return len(texts) * len(speech) / rate / (time.perf_counter() - began), set(texts)


def cpu_s():
    """By process. One that ends between two readings is left out of both."""
    times = {}
    for process in descendants():
        with suppress(psutil.NoSuchProcess):
            times[process.pid] = sum(process.cpu_times()[:2])
    return times


def memory_mib():
    total = 0
    for process in descendants():
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 2**20


def measure(args, replicas, *flags):
    model = ("--model", args.model) if args.model else ()
    with serving("--threads", 1, "--max-streams", 100, *model, *flags) as (process, address):
        asyncio.run(throughput(address, replicas, 1))
        round_trip = asyncio.run(round_trip_ms(address))
        before, began = cpu_s(), time.perf_counter()
        load = ("--streams", args.streams, "--seconds", args.seconds, "--pid", process.pid)
        (run,) = common.bench("--server", address, *load)["runs"]
        used = sum(after - before[pid] for pid, after in cpu_s().items() if pid in before)
        cores = used / (time.perf_counter() - began)
        speed, texts = asyncio.run(throughput(address, replicas, args.repeats))
        return (
            [round_trip, common.spread(run["word_shown"]), f"{cores:.2f}", f"{memory_mib():.0f}"],
            speed,
            texts,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--streams", type=int, default=2, help="live ones (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=12, help="of each (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    args = parser.parse_args()
    if not is_isolated():
        os.execvp(ISOLATED[0], [*ISOLATED, sys.executable, *sys.argv])

    results = {"one process": measure(args, 1)}
    with two_nodes() as cluster:
        for count in (1, 2):
            results[f"Ray, {count} replica(s)"] = measure(args, count, "--ray", cluster, "--replicas", count)
    (_, _, expected), (_, one, _), (_, two, _) = results.values()
    headings = ["Server", "round trip", "word shown", "cores", "MiB (PSS)"]
    common.print_table(
        f"One thread each, {args.streams} live streams. Delays: p50 / p95 ms (samples).",
        [*headings, "audio s per s", "same text"],
        (
            [name, *row, f"{speed:.1f}", str(texts == expected)]
            for name, (row, speed, texts) in results.items()
        ),
    )
    print(f"\nTwo replicas against one: {two / one:.2f}x")


if __name__ == "__main__":
    main()
