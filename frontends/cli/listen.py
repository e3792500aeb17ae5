"""`draftline listen`: live captions from a microphone, or from what the speakers play."""

import argparse
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from draftline.frontends.audio.devices import choose_device, input_devices
from draftline.frontends.audio.downmix import Samples
from draftline.frontends.audio.microphone import Microphone
from draftline.frontends.cli.outputs import Format
from draftline.frontends.console.flags import add_model_arguments
from draftline.frontends.console.screen import Screen
from draftline.frontends.console.stream_flags import add_stream_arguments, load_follower, subtitle_style
from draftline.frontends.console.terminal import on_signals, printable, report, stop_then_interrupt
from draftline.frontends.transcripts.base import Sink, Writer
from draftline.frontends.transcripts.speakers import Spoken
from draftline.frontends.transcripts.writers import WRITERS, format_of
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Partial

MUTED_AFTER_S = 5
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-i", "--input", metavar="DEVICE", help="a number, part of a name, or 'monitor' to caption a call"
    )
    parser.add_argument("--list-devices", action="store_true", help="list the inputs and exit")
    parser.add_argument(
        "--format", choices=WRITERS, default="text", help="of standard output (default: text)"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="also write a file, in its extension's format"
    )
    add_stream_arguments(parser)
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.list_devices:
        _print_devices()
        return 0
    if args.device and not args.device.startswith(("cpu", "cuda")):
        raise OptionError("--device says where the model runs; choose a microphone with --input")
    style, screen = subtitle_style(args), Screen()
    shown_format, log_format = Format(args.format, style), Format(format_of(args.output) or "text", style)
    shown_sink = shown_format.standard_sink(screen)
    if args.output and args.output.exists() and not log_format.kind.appendable:
        raise OptionError(
            f"{args.output} exists, and {log_format.name} cannot be appended to: choose a new name"
        )
    microphone = Microphone(choose_device(args.input), len(args.channels) if args.channels else None)
    follower = load_follower(args, live=True)

    with ExitStack() as stack:
        started = datetime.now().astimezone()

        def begin(form: Format, sink: Sink) -> Writer:
            writer = form.writer(sink, microphone.device.name if form.name == "json" else None, started)
            stack.callback(lambda: writer.close(microphone.problem))
            return writer

        stack.enter_context(on_signals(stop_then_interrupt(microphone.stop), *STOP_SIGNALS))
        stack.enter_context(microphone)
        log = None
        if args.output:
            mode = "a" if log_format.kind.appendable else "x"
            log = begin(log_format, stack.enter_context(log_format.file_sink(args.output, mode)))
        report(f"listening to {microphone.device.name} at {microphone.device.sample_rate} Hz; Ctrl-C stops")
        stack.enter_context(screen)
        shown = begin(shown_format, shown_sink)
        rate = microphone.device.sample_rate
        steps = follower(rate, warn_if_muted(microphone.blocks(), rate), args.channels)
        _caption(steps, microphone, screen, shown, log)
    if microphone.problem:
        report(microphone.problem)
    return 1 if microphone.problem else 0


def warn_if_muted(blocks: Iterator[Samples], sample_rate: int) -> Iterator[Samples]:
    """A muted input, or one that the system withholds, opens as usual and gives only zeros."""
    zeros = 0
    for block in blocks:
        yield block
        zeros += len(block)
        if block.any():
            break
        if zeros >= MUTED_AFTER_S * sample_rate:
            report("no sound yet: is the input muted? `draftline listen --list-devices` shows the others")
            break
    yield from blocks


def _caption(
    steps: Iterable[list[Spoken]], microphone: Microphone, screen: Screen, shown: Writer, log: Writer | None
) -> None:
    overflows = 0
    unseen: OSError | None = None
    for events in steps:
        for spoken in events:
            if log and not isinstance(spoken.event, Partial):
                log.write(spoken)
        try:
            screen.caption(events)
            for spoken in events:
                shown.write(spoken)
            if microphone.overflows > overflows:
                overflows = microphone.overflows
                report("the audio driver dropped some sound, because the machine is too busy")
        except OSError as error:
            # The terminal or pipe has closed, but the file must still get the last words.
            unseen = error
            microphone.stop()
    if unseen:
        raise unseen


def _print_devices() -> None:
    for device in input_devices():
        number = "" if device.pulse_source else device.index
        default = ", the default" if device.is_default else ""
        name = printable(device.name)
        print(f"{number:>3}  {name} ({device.sample_rate} Hz, {device.channels} channels{default})")
