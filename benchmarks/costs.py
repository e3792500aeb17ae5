"""What the default model costs on its own: start, memory, linearity, arithmetic, and each feature.

The manifests' recordings are joined, and repeated to whatever length is needed. It runs on Linux.
About 15 minutes on two cores, and one more for each further minute of --long-s.
"""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from itertools import chain, product
from pathlib import Path

import common
import numpy as np
import soundfile
import soxr
from arithmetic import Tally, int8_peak

from draftline import Recognizer, transcribe
from draftline.frontends.bench.clips import BUNDLED
from draftline.frontends.client.stream import RemoteStream

FILE_MODE = {"chunk_frames": -1, "partials": False}
MODES = {"live": (common.PACKET, {}), "file": (120 * common.RATE, FILE_MODE)}
SHORT_S = 2
FILE_BLOCK_S = 120
EXPORTS = ("txt", "srt", "vtt", "json", "csv", "md", "docx", "rttm")
HOTWORDS = [
    f"{first}{last} {kind}"
    for first, last, kind in product(
        ("Ash", "Brook", "Crest", "Dun", "Elm", "Fair", "Glen", "Hart", "Iron", "Kings"),
        ("ford", "field", "wick", "mere", "stead"),
        ("Holdings", "Labs", "Street", "Clinic"),
    )
]
FEATURES = {
    "plain": (common.RATE, {}),
    "no language detection": (common.RATE, {"language": "en"}),
    "speakers": (common.RATE, {"diarize": True}),
    "turns": (common.RATE, {"turns": True}),
    f"{len(HOTWORDS)} hotwords": (common.RATE, {"hotwords": HOTWORDS}),
    "from 44.1 kHz": (44_100, {}),
}


def speech(args, seconds):
    pieces, length = [], round(seconds * common.RATE)
    for clip in chain.from_iterable(map(common.load_clips, args.manifests)):
        pieces.append(clip.samples)
        if sum(map(len, pieces)) >= length:
            break
    return np.resize(np.concatenate(pieces), length)


def command(*flags):
    """Seconds to its first output and to its exit, and its peak memory in MB."""
    # A child's peak memory starts from its parent's, so the kernel's figure for the new program is polled.
    began, first_s, peak = time.perf_counter(), None, 0
    with subprocess.Popen([*common.DRAFTLINE, *map(str, flags)], stdout=subprocess.PIPE) as process:
        while os.read(process.stdout.fileno(), 65536):
            first_s = first_s or time.perf_counter() - began
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = max(peak, int(status.split()[0]) if status else 0)
    if process.returncode or first_s is None:
        raise RuntimeError(f"draftline {flags[0]} failed, or printed nothing")
    return first_s, time.perf_counter() - began, peak * 1024 / 1e6


def start(args):
    commands = {
        "--help": ["--help"],
        "transcribe --help": ["transcribe", "--help"],
        "transcribe, 8 s of speech": ["transcribe", "--threads", args.threads, BUNDLED.audio],
    }
    rows = []
    for name, flags in commands.items():
        command(*flags)
        first_s, exit_s, peak = map(statistics.median, zip(*(command(*flags) for _ in range(3)), strict=True))
        rows.append([name, first_s, exit_s, peak if len(flags) > 2 else None])
    headings = ["Command", "first text, s", "exit, s", "peak MB"]
    common.print_table("From the command, with models cached: the median of 3.", headings, rows)


def streams(args):
    flags = ("--streams", "1,10", "--seconds", args.seconds, "--threads", args.threads)
    one, ten = common.bench(*args.manifests, *flags)["runs"]
    common.print_table(
        f"Live streams in process. Each further one adds {(ten['memory'] - one['memory']) / 9:.0f} MB.",
        ["Streams", "peak MB", "CPU s per audio s", "failures"],
        [[run["streams"], run["memory"], run["cpu"], len(run["failures"])] for run in (one, ten)],
    )


def length(args):
    recognizer, audio = Recognizer.load(threads=1), speech(args, args.seconds)
    rows = []
    for mode, (block, options) in MODES.items():
        _, short, long = (
            common.timed(
                common.recognise, recognizer, common.blocks(np.tile(audio, n), block), **options
            ).cpu_s
            for n in (1, 1, 10)
        )
        rows.append([mode, short, long, long / short])
    headings = ["Mode", f"CPU s for {args.seconds:g} s", "for the same, 10 times over", "ratio"]
    common.print_table("Cost by length, on one thread.", headings, rows)


def arithmetic(args):
    audio, peak, tally = speech(args, args.seconds), int8_peak(), Tally()
    plain = Recognizer.load(threads=1)
    for mode, (block, options) in MODES.items():

        def play(recognizer, block=block, options=options):
            return common.timed(common.recognise, recognizer, common.blocks(audio, block), **options).wall_s

        # Counting slows the Python between operations, so the whole is timed without it.
        play(plain)
        total_s = play(plain)
        with tally.counting():
            counted = Recognizer.load(threads=1)
            play(counted)
            tally.clear()
            with tally:
                play(counted)
        parts = [(kind, seconds, tally.operations[kind]) for kind, seconds in tally.seconds.most_common()]
        parts += [("Python and NumPy: the remainder", total_s - tally.seconds.total(), 0)]
        parts += [("**all**", total_s, tally.operations.total())]
        common.print_table(
            f"Arithmetic, {mode}, on one thread: {total_s / args.seconds:.3f} s per audio second. "
            f"A bare int8 product reaches {peak / 1e9:.0f} GFLOP/s.",
            ["Work", "% of the time", "GFLOP per audio s", "GFLOP/s", "% of the int8 peak"],
            [
                [kind, 100 * seconds / total_s]
                + ([n / 1e9 / args.seconds, n / 1e9 / seconds, 100 * n / seconds / peak] if n else [None] * 3)
                for kind, seconds, n in parts
            ],
        )


async def through_server(address, path, rate, options):
    async def send():
        for block in soundfile.blocks(path, rate, dtype="int16"):
            await stream.send(block)
        await stream.end()

    async with RemoteStream(address, rate, **options) as stream, asyncio.TaskGroup() as tasks:
        tasks.create_task(send())
        return common.final_text([event async for event, _ in stream])


def as_flags(args, options):
    flags = ["--threads", args.threads]
    if options.get("diarize") and args.speaker_model:
        flags += ["--speaker-model", args.speaker_model]
    for key, value in options.items():
        pairs = (
            (("--hotword", each) for each in value) if key == "hotwords" else [("--set", f"{key}={value}")]
        )
        flags += chain.from_iterable(pairs)
    return flags


def time_feature(args, recognizer, address, path, rate, options):
    pieces = soundfile.blocks(path, FILE_BLOCK_S * rate, dtype="int16")
    library = common.timed(common.recognise, recognizer, pieces, rate, **FILE_MODE, **options)
    server = common.timed(asyncio.run, through_server(address, path, rate, FILE_MODE | options))
    if not (library.result and server.result):
        raise RuntimeError("no text came, so there is nothing to time")
    _, command_s, peak = command("transcribe", path, *as_flags(args, options))
    return library.wall_s, server.wall_s, command_s, peak


def features(args):
    recognizer = Recognizer.load(threads=args.threads, speaker_model=args.speaker_model)
    clips = [
        soundfile.read(BUNDLED.audio, SHORT_S * common.RATE, dtype="int16")[0],
        speech(args, args.long_s),
    ]
    serve = (*common.DRAFTLINE, "serve", "--max-streams", 4, "--threads", args.threads, "--diarize")
    serve += ("--speaker-model", args.speaker_model) if args.speaker_model else ()
    rows = []
    with tempfile.TemporaryDirectory() as folder, common.serving(*serve) as (address, _):
        path = Path(folder, "speech.wav")
        time_feature(args, recognizer, address, BUNDLED.audio, common.RATE, {"diarize": True})
        for audio, (name, (rate, options)) in product(clips, FEATURES.items()):
            soundfile.write(path, soxr.resample(audio, common.RATE, rate), rate)
            figures = time_feature(args, recognizer, address, path, rate, {"diarize": False, **options})
            rows.append([len(audio) // common.RATE, name, *figures])
    common.print_table(
        f"Seconds for a file, threads: {args.threads}. Only the command's include loading the model.",
        ["Audio s", "feature", "library", "server", "command", "the command's peak MB"],
        rows,
    )


def hour(args):
    """The command, and then each export of its transcript. Turns are off, as they forgo relabelling."""
    options = {"diarize": True, "hotwords": HOTWORDS}
    with tempfile.TemporaryDirectory() as folder:
        path, saved = Path(folder, "speech.wav"), Path(folder, "speech.json")
        soundfile.write(path, soxr.resample(speech(args, 3600), common.RATE, 44_100), 44_100)
        flags = [*common.DRAFTLINE, "transcribe", path, "-o", saved, *as_flags(args, options)]
        took = common.timed(subprocess.run, list(map(str, flags)), check=True)
        rows = [["recognising", None, took.wall_s]]
        transcript = transcribe(saved)
        for suffix in EXPORTS:
            library = common.timed(transcript.save, Path(folder, f"library.{suffix}"))
            flags = [*common.DRAFTLINE, "transcribe", saved, "-o", Path(folder, f"command.{suffix}")]
            rows.append([suffix, library.wall_s, common.timed(subprocess.run, flags, check=True).wall_s])
    caption = f"Seconds for an hour at 44.1 kHz, with speakers and hotwords: {len(transcript.words)} words."
    common.print_table(caption, ["Work", "library", "command"], rows)


def main():
    parts = {part.__name__: part for part in (start, streams, length, arithmetic, features, hour)}
    parser = common.arguments(__doc__, threads=2, peer=False)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", type=float, default=15, help="the usual length (default: %(default)s)")
    parser.add_argument("--long-s", type=float, default=120, help="the long file's (default: %(default)s)")
    parser.add_argument("--speaker-model", metavar="FILE")
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
