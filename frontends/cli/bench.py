"""`draftline bench`: delays, stability, cost and capacity, measured at the client."""

import argparse
import asyncio
import json
import math
import os
from pathlib import Path

from draftline.frontends.bench import resources, targets, vendors
from draftline.frontends.bench.budgets import CAPACITY, Budget, parse_budget
from draftline.frontends.bench.clips import find_clips
from draftline.frontends.bench.figures import DELAYS, SCALARS, TURN_FIGURES
from draftline.frontends.bench.junit import write_junit
from draftline.frontends.bench.report import print_table, to_dict
from draftline.frontends.bench.runs import Bench, count
from draftline.frontends.bench.saved import read_saved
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
PAUSE_S, TURN_PAUSE_S = 2, 3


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
        ("--packet-ms", 40, "the audio in a message"),
        ("--timeout-s", 10, "the wait for a stream to open or finish"),
    ):
        load.add_argument(
            flag, type=_positive, default=default, metavar="N", help=f"{what} (default: {default})"
        )
    load.add_argument(
        "--pause-s",
        type=_positive,
        metavar="N",
        help=f"the quiet after a recording's speech (default: {PAUSE_S}, or {TURN_PAUSE_S} with --turns)",
    )
    load.add_argument("--turns", action="store_true", help="play each turn alone, and time its ending")
    load.add_argument("--no-flush", action="store_true", help="flush only by ending a stream")
    load.add_argument(
        "--sample-rate",
        type=positive_int,
        metavar="HZ",
        help=f"default: 16000, or {vendors.OPENAI_RATE} for openai",
    )

    server = parser.add_argument_group("server (default: a model in this process)")
    server.add_argument("--server", metavar="URL", help="HOST:PORT, or a ws, wss, http or https URL")
    server.add_argument("--protocol", choices=("draftline", *vendors.PROTOCOLS), help="default: draftline")
    server.add_argument("--token", help=f"the server's token (for our protocol, default: ${TOKEN_VARIABLE})")
    cost = server.add_mutually_exclusive_group()
    cost.add_argument("--pid", type=positive_int, help="the server's process, for its CPU and memory")
    cost.add_argument("--metrics", metavar="URL", help="or its Prometheus page (default: our /metrics)")

    results = parser.add_argument_group("results")
    results.add_argument(
        "--budget",
        type=_budget,
        action="append",
        default=[],
        metavar="FIGURE=LIMIT",
        help=f"exit with {MISSED} if it is missed, such as final.p95=1200, or final.p95=+10%% with "
        f"--compare; repeatable. Delays, in ms, take .p50, .p95 or .p99: {', '.join(DELAYS)}. "
        f"Other figures: {', '.join([*SCALARS, CAPACITY])}",
    )
    results.add_argument("--compare", type=Path, metavar="FILE", help="the JSON of an earlier run")
    results.add_argument("--junit", type=Path, metavar="FILE", help="write each check as a JUnit test")
    results.add_argument("--json", action="store_true", help="print JSON in place of the table")
    results.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the JSON to a file")
    results.add_argument("--plot", type=Path, metavar="FILE", help="draw the delays, as PNG, SVG or PDF")
    results.add_argument("--overwrite", action="store_true", help="replace these files if they exist")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    bench = _plan(args)
    prepare_files(args.output, args.plot, overwrite=args.overwrite)
    prepare_files(args.junit, None, overwrite=args.overwrite)
    try:
        asyncio.run(_measure(bench, args))
    finally:
        if bench.runs:
            _write_results(bench, args)
        if args.junit:
            write_junit(bench, args.junit)
    for problem in bench.problems:
        report(problem)
    return MISSED if bench.problems else 0


def _plan(args: argparse.Namespace) -> Bench:
    budgets = {name: limit for name, limit, relative in args.budget if not relative}
    rises = {name: limit for name, limit, relative in args.budget if relative}
    turns = args.turns or any(budget.name.partition(".")[0] in TURN_FIGURES for budget in args.budget)
    rate = args.sample_rate or (vendors.OPENAI_RATE if args.protocol == "openai" else 16_000)
    searching = args.capacity or args.up_to or CAPACITY in budgets
    most = min(args.up_to or MAX_STREAMS, MAX_STREAMS)
    if searching and (len(args.streams) > 1 or max(args.streams[0], budgets.get(CAPACITY, 0)) > most):
        raise OptionError(f"a capacity search starts from one count, and can find no more than {most}")
    if not 8000 <= rate <= 192_000:
        raise OptionError(f"--sample-rate must be from 8000 to 192000, not {rate}")
    for flag in ("protocol", "token", "pid", "metrics"):
        if getattr(args, flag) and not args.server:
            raise OptionError(f"--{flag} needs --server")
    if rises and (searching or not args.compare):
        raise OptionError("a budget in percent needs --compare, and cannot guide a capacity search")
    saved = read_saved(args.compare) if args.compare else None
    if saved and not searching:
        saved.require(args.streams, rises)
    pause_s = args.pause_s or (TURN_PAUSE_S if turns else PAUSE_S)
    plan = Plan(args.seconds, pause_s, args.packet_ms / 1000, args.timeout_s, not args.no_flush, turns)
    clips = find_clips(args.sources, rate, by_turn=turns)
    return Bench(clips, plan, budgets, most if searching else None, args.language, saved, rises)


async def _measure(bench: Bench, args: argparse.Namespace) -> None:
    def announce(streams: int, seconds: float) -> None:
        report(f"replaying {count(streams)} for {seconds:.0f} s")

    bench.clips[0]()  # A file that is not audio should not have to wait for the model.
    if args.server:
        await bench.measure(*_server(args, _turn_options(bench)), args.streams, announce)
        return
    recognizer = load_recognizer(args)
    bench.language = recognizer.family.language
    async with targets.in_process(recognizer, _turn_options(bench)) as target:
        await bench.measure(target, resources.process_probe(os.getpid()), args.streams, announce)


def _turn_options(bench: Bench) -> dict[str, bool]:
    return {"turns": True} if bench.plan.turns else {}


def _server(
    args: argparse.Namespace, own_options: dict[str, bool]
) -> tuple[targets.Target, resources.Probe | None]:
    # With a server, --language only says how to normalise text for the error rates.
    options, token, url = server_options(args, local_flags=["language"]), args.token, args.metrics
    if args.protocol in (None, "draftline"):
        token, url = token or os.environ.get(TOKEN_VARIABLE), url or resources.metrics_url(args.server)
        target = targets.draftline(args.server, token, options | own_options)
    elif options:
        raise OptionError(f"the {args.protocol} protocol cannot set {next(iter(options))}")
    else:
        target = vendors.PROTOCOLS[args.protocol](args.server, token)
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


def _budget(text: str) -> Budget:
    try:
        return parse_budget(text)
    except OptionError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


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
