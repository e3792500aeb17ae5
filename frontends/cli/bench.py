"""`draftline bench`: delays, stability, cost and capacity, measured at the client."""

import argparse
import asyncio
import json
import math
import os
from pathlib import Path

from draftline.frontends.bench import resources, targets
from draftline.frontends.bench.budgets import CAPACITY, parse_budget
from draftline.frontends.bench.clips import find_clips
from draftline.frontends.bench.figures import DELAYS, SCALARS
from draftline.frontends.bench.report import print_table, to_dict
from draftline.frontends.bench.runs import Bench, count
from draftline.frontends.bench.tapes import Plan
from draftline.frontends.console.flags import (
    add_model_arguments,
    comma_separated,
    load_recognizer,
    positive_int,
    server_options,
)
from draftline.frontends.console.results import prepare_files
from draftline.frontends.console.terminal import report
from draftline.frontends.wire.terms import TOKEN_VARIABLE
from draftline.streaming.errors import OptionError

MISSED = 3
"""The exit status of a run that was measured and did not pass. 1 is a run that could not be made."""
MAX_STREAMS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="*", metavar="FILE", help="recordings, manifests or folders (default: a bundled one)"
    )
    load = parser.add_argument_group("load")
    load.add_argument(
        "--streams", type=_counts, default=[1], metavar="N,...", help="a run for each count (default: 1)"
    )
    load.add_argument("--capacity", action="store_true", help="search for the most streams, from --streams")
    load.add_argument("--up-to", type=positive_int, metavar="N", help="where that search stops")
    for flag, default, what in (
        ("--seconds", 30, "the audio that each stream plays"),
        ("--pause-s", 2, "the quiet after a recording's speech"),
        ("--packet-ms", 40, "the audio in a message"),
        ("--timeout-s", 10, "the wait for a stream to open or finish"),
    ):
        load.add_argument(
            flag, type=_positive, default=default, metavar="N", help=f"{what} (default: {default})"
        )
    load.add_argument("--no-flush", action="store_true", help="flush only by ending a stream")
    load.add_argument("--sample-rate", type=positive_int, default=16_000, metavar="HZ", help="default: 16000")

    server = parser.add_argument_group("server (default: a model in this process)")
    server.add_argument("--server", metavar="URL", help="HOST:PORT, or a ws, wss, http or https URL")
    server.add_argument("--protocol", choices=("draftline", "wenet", "deepgram"), help="default: draftline")
    server.add_argument("--token", help=f"the server's token (for our protocol, default: ${TOKEN_VARIABLE})")
    cost = server.add_mutually_exclusive_group()
    cost.add_argument("--pid", type=positive_int, help="the server's process, for its CPU and memory")
    cost.add_argument("--metrics", metavar="URL", help="or its Prometheus page (default: our /metrics)")

    results = parser.add_argument_group("results")
    results.add_argument(
        "--budget",
        action="append",
        default=[],
        metavar="FIGURE=LIMIT",
        help=f"exit with {MISSED} if it is missed, such as final.p95=1200; repeatable. Delays, in ms, take "
        f".p50, .p95 or .p99: {', '.join(DELAYS)}. Other figures: {', '.join([*SCALARS, CAPACITY])}",
    )
    results.add_argument("--json", action="store_true", help="print JSON in place of the table")
    results.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the JSON to a file")
    results.add_argument("--plot", type=Path, metavar="FILE", help="draw the delays, as PNG, SVG or PDF")
    results.add_argument("--overwrite", action="store_true", help="replace the output and plot if they exist")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    bench = _plan(args)
    prepare_files(args.output, args.plot, overwrite=args.overwrite)
    try:
        asyncio.run(_measure(bench, args))
    finally:
        if bench.runs:
            _write_results(bench, args)
    for problem in bench.problems:
        report(problem)
    return MISSED if bench.problems else 0


def _plan(args: argparse.Namespace) -> Bench:
    budgets = dict(map(parse_budget, args.budget))
    searching = args.capacity or args.up_to or CAPACITY in budgets
    most = min(args.up_to or MAX_STREAMS, MAX_STREAMS)
    if searching and (len(args.streams) > 1 or max(args.streams[0], budgets.get(CAPACITY, 0)) > most):
        raise OptionError(f"a capacity search starts from one count, and can find no more than {most}")
    if not 8000 <= args.sample_rate <= 192_000:
        raise OptionError(f"--sample-rate must be from 8000 to 192000, not {args.sample_rate}")
    for flag in ("protocol", "token", "pid", "metrics"):
        if getattr(args, flag) and not args.server:
            raise OptionError(f"--{flag} needs --server")
    plan = Plan(args.seconds, args.pause_s, args.packet_ms / 1000, args.timeout_s, not args.no_flush)
    clips = find_clips(args.sources, args.sample_rate)
    return Bench(clips, plan, budgets, most if searching else None, args.language)


async def _measure(bench: Bench, args: argparse.Namespace) -> None:
    def announce(streams: int, seconds: float) -> None:
        report(f"replaying {count(streams)} for {seconds:.0f} s")

    bench.clips[0]()  # A file that is not audio should not have to wait for the model.
    if args.server:
        await bench.measure(*_server(args), args.streams, announce)
        return
    recognizer = load_recognizer(args)
    bench.language = recognizer.family.language
    async with targets.in_process(recognizer) as target:
        await bench.measure(target, resources.process_probe(os.getpid()), args.streams, announce)


def _server(args: argparse.Namespace) -> tuple[targets.Target, resources.Probe | None]:
    # With a server, --language only says how to normalise text for the error rates.
    options, token, url = server_options(args, local_flags=["language"]), args.token, args.metrics
    if args.protocol in (None, "draftline"):
        token, url = token or os.environ.get(TOKEN_VARIABLE), url or resources.metrics_url(args.server)
        target = targets.draftline(args.server, token, options)
    elif options:
        raise OptionError(f"the {args.protocol} protocol cannot set {next(iter(options))}")
    else:
        target = (targets.wenet if args.protocol == "wenet" else targets.deepgram)(args.server, token)
    if args.pid:
        probe = resources.process_probe(args.pid)
    elif url:
        # The server's token is not for an exporter at another address.
        probe = resources.metrics_probe(url, token if resources.same_origin(url, args.server) else None)
    else:
        return target, None
    if args.pid or args.metrics:
        probe()
    return target, probe


def _write_results(bench: Bench, args: argparse.Namespace) -> None:
    if args.output:
        args.output.write_text(json.dumps(to_dict(bench), indent=2) + "\n", "utf-8")
    if args.json:
        print(json.dumps(to_dict(bench)))
    else:
        print_table(bench)
    if args.plot:
        from draftline.frontends.bench.plot import draw

        draw(bench, args.plot)


def _counts(text: str) -> list[int]:
    counts = sorted(set(map(positive_int, comma_separated(text))))
    if counts[-1] > MAX_STREAMS:
        raise argparse.ArgumentTypeError(f"one client can keep time for at most {MAX_STREAMS} streams")
    return counts


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")
