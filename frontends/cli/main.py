"""The `draftline` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from draftline.frontends.console.terminal import printable, report
from draftline.streaming.errors import DraftlineError

COMMANDS = {
    "transcribe": "turn recordings into text or subtitles",
    "listen": "caption a microphone or a call",
    "serve": "run the streaming server",
    "eval": "measure the error rate on a test set",
    "bench": "measure latency and capacity",
}
INTERRUPTED = 130
BROKEN_PIPE = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # A screenful of usage would bury the message.
        self.exit(2, f"{self.prog}: {printable(message)}\nSee `{self.prog} --help`.\n")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="draftline", description="Streaming speech recognition.")
    parser.add_argument("--version", action="version", version=f"draftline {version('draftline')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        # Only the chosen command is imported, so none waits for, or breaks with, another's libraries.
        if name in argv[:1]:
            module = import_module(f"draftline.frontends.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would otherwise write a redirected transcript in a code page that cannot hold it.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (DraftlineError, OSError) as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
