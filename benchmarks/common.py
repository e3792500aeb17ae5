"""What the scripts for the default model share. Importing it first puts every library on its own defaults."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

# These pin OpenBLAS to one processor's kernels, which could slow a peer. They count only before it loads.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
# Peers import ONNX Runtime too, and it would report usage.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

RATE = 16_000
PACKET = RATE // 25
WHISPER = "openai/whisper-base"
PRESETS = {"Draftline": "default", "Draftline, --config fast": "fast"}
DRAFTLINE = (sys.executable, "-m", "draftline")
START_TIMEOUT_S = 180


class Cost(NamedTuple):
    result: object
    wall_s: float
    cpu_s: float


def arguments(description, threads, peer=WHISPER):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", nargs="+", metavar="MANIFEST", help="English speech with its text")
    parser.add_argument(
        "--threads", type=int, default=threads, help="for every system (default: %(default)s)"
    )
    if peer:
        parser.add_argument("--ct2", required=True, metavar="DIR", help=f"{peer} converted for CTranslate2")
    return parser


def timed(function, *args, **keywords):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*args, **keywords)
    return Cost(result, time.perf_counter() - wall, time.process_time() - cpu)


def load_clips(manifest):
    from draftline.frontends.bench.clips import find_clips

    return (load() for load in find_clips([manifest], RATE))


def floats(pcm):
    return pcm.astype("float32") / 32768


def blocks(samples, size):
    return (samples[first : first + size] for first in range(0, len(samples), size))


def final_text(events):
    from draftline.streaming.events import Final

    return " ".join(event.text for event in events if isinstance(event, Final))


def recognise(recognizer, pieces, rate=RATE, **options):
    session = recognizer.session(rate, **options)
    return final_text([event for piece in pieces for event in session.feed(piece)] + session.finish())


def word_errors(references, transcripts):
    from draftline.frontends.evaluation.scoring import Errors, count_errors

    return sum(map(count_errors, references, transcripts, strict=True), Errors())


def faster_whisper(folder, threads, workers=1):
    from faster_whisper import WhisperModel

    return WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=threads, num_workers=workers)


def bench(*flags):
    """What `draftline bench` reports, whether or not the target passed."""
    done = subprocess.run([*DRAFTLINE, "bench", "--json", *map(str, flags)], stdout=subprocess.PIPE)
    if not done.stdout:
        raise RuntimeError("draftline bench could not measure its target")
    return json.loads(done.stdout)


def spread(delay):
    """A cell for one of that report's delays."""
    if not delay["samples"]:
        return "-"
    p50, p95 = ("never" if delay[rank] is None else f"{delay[rank]:.0f}" for rank in ("p50", "p95"))
    return f"{p50} / {p95} ({delay['samples']})"


@contextmanager
def serving(*command):
    """Start a server that takes --host and --port, and give its address and process id once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        server = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start:\n{Path(log.name).read_text()[-2000:]}")
                time.sleep(0.2)
            yield f"127.0.0.1:{port}", server.pid
        finally:
            server.kill()
            server.wait()


def _answers(port):
    # Draftline opens its port before it loads its model, so a connection alone proves nothing.
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=1) as probe:
            probe.sendall(b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
            return bool(probe.recv(1))
    except OSError:
        return False


def print_table(caption, headings, rows):
    print(f"\n{caption}\n\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print("|", " | ".join(map(_cell, row)), "|", flush=True)


def _cell(value):
    from draftline.frontends.bench.budgets import show

    return value if isinstance(value, str) else show(value)
