"""Streams over WebSockets: the capacity that `draftline bench` finds for each server.

A count passes if no final is lost, the p95 final is within its budget, and lag grows by no more than a
quarter of that. The peers get a looser budget, as they confirm text only a step or two later. They cannot
flush, so only the end of a stream does. The client shares the machine.
Each count takes --seconds and about 5 more, and a search tries 2 to 5 counts.
"""

import subprocess
import sys
from pathlib import Path

import common
from huggingface_hub import try_to_load_from_cache
from whisper_streaming_peer import SETTINGS

from draftline.frontends.bench.clips import BUNDLED


def alignment_heads(program):
    """WhisperLiveKit has whisper-base's, but looks them up only for a model that it downloads itself."""
    code = "from whisperlivekit.whisper import _ALIGNMENT_HEADS as heads; print(heads['base'].decode())"
    return subprocess.check_output([Path(program).with_name("python"), "-c", code], text=True).strip()


def servers(args):
    """Each one's name, command, protocol, first count and budget."""
    ours = [*common.DRAFTLINE, "serve", "--max-streams", 1000, "--threads", args.threads]
    for (name, preset), start in zip(common.PRESETS.items(), args.start, strict=True):
        yield name, [*ours, "--config", preset], "draftline", start, args.budget_ms
    for setting in args.settings if args.whisper_streaming else ():
        command = [
            sys.executable,
            Path(__file__).with_name("whisper_streaming_peer.py"),
            "--setting",
            setting,
        ]
        command += ["--checkout", args.whisper_streaming, "--ct2", args.ct2, "--threads", args.threads]
        yield f"whisper_streaming, {SETTINGS[setting]}", command, "deepgram", 2, args.peer_budget_ms
    if args.whisperlivekit:
        weights = Path(try_to_load_from_cache(common.WHISPER, "model.safetensors")).parent
        command = [
            "env",
            f"OMP_NUM_THREADS={args.threads}",
            args.whisperlivekit,
            "--lan",
            "en",
            "--pcm-input",
        ]
        command += ["--encoder-model-path", args.ct2, "--decoder-model-path", weights]
        command += ["--warmup-file", BUNDLED.audio, "--asr-coalesce-min-s", 1, "--log-level", "WARNING"]
        command += ["--custom-alignment-heads", alignment_heads(args.whisperlivekit)]
        yield "WhisperLiveKit, greedy, 1 s steps", command, "deepgram", 1, args.peer_budget_ms


def search(args, name, command, protocol, start, budget_ms):
    print(name, file=sys.stderr)
    with common.serving(*command) as (address, pid):
        report = common.bench(
            *args.manifests,
            *("--server", address, "--protocol", protocol, "--pid", pid, "--no-flush"),
            *("--seconds", args.seconds, "--streams", min(start, args.up_to), "--up-to", args.up_to),
            *("--budget", f"final.p95={budget_ms}", "--budget", f"lag_growth={budget_ms / 4}"),
        )
    for run in report["runs"]:
        verdict = "**capacity**" if run["streams"] == report["capacity"] else "pass"
        if run["streams"] == args.up_to:
            verdict = "pass, and no higher count was tried"
        yield [
            name,
            run["streams"],
            f"fail: {run['misses'][0]}" if run["misses"] else verdict,
            *(common.spread(run[delay]) for delay in ("word_shown", "final")),
            *(run[figure] for figure in ("lag_growth", "error", "cpu", "memory")),
        ]


def main():
    parser = common.arguments(__doc__, threads=2)
    parser.add_argument("--whisper-streaming", metavar="DIR", help="its checkout")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["greedy"], help="default: greedy")
    parser.add_argument("--whisperlivekit", metavar="PROGRAM", help="its whisperlivekit-server")
    parser.add_argument("--seconds", type=float, default=20, help="of each stream (default: %(default)s)")
    parser.add_argument(
        "--start", type=int, nargs=2, default=[6, 16], help="the first counts of the default and of fast"
    )
    parser.add_argument("--up-to", type=int, default=128, help="the highest count (default: %(default)s)")
    parser.add_argument("--budget-ms", type=int, default=2000, help="Draftline's (default: %(default)s)")
    parser.add_argument("--peer-budget-ms", type=int, default=5000, help="the peers' (default: %(default)s)")
    args = parser.parse_args()
    common.print_table(
        f"Streams of {args.seconds:g} s over WebSockets, threads: {args.threads}. The p95 final may take "
        f"{args.budget_ms} ms for Draftline and {args.peer_budget_ms} for peers. "
        "Delays: p50 / p95 ms (samples).",
        ["Server", "streams", "result", "word shown", "final", "lag growth ms", "WER %", "CPU per s", "MB"],
        (row for server in servers(args) for row in search(args, *server)),
    )


if __name__ == "__main__":
    main()
