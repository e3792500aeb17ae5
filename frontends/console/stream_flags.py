"""The flags that `transcribe` and `listen` have in common: who speaks, where, and how it is written."""

import argparse
import os
from functools import partial
from typing import TYPE_CHECKING, Any

from draftline.frontends.audio.files import read_audio
from draftline.frontends.console.flags import (
    comma_separated,
    file_options,
    load_recognizer,
    positive_int,
    server_options,
)
from draftline.frontends.transcripts.base import USUAL_STYLE
from draftline.frontends.transcripts.cues import SubtitleStyle
from draftline.streaming.errors import OptionError
from draftline.streaming.options import voice_name

if TYPE_CHECKING:
    from draftline.frontends.recognition.conversation import Follower

VOICE_S = 30.0
"""No more of a voice's recording is used."""


def add_stream_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channels",
        type=speaker_names,
        metavar="NAME,...",
        help="recognise each channel separately, under its speaker's name; an empty name skips one",
    )
    parser.add_argument(
        "--voice",
        type=named_voice,
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="name a speaker from a few seconds of their voice; repeatable; implies --diarize",
    )
    parser.add_argument("--server", metavar="URL", help="send the audio to a Draftline server")
    parser.add_argument("--token", help="the server's token (default: $DRAFTLINE_TOKEN)")
    subtitles = parser.add_argument_group("subtitles")
    for flag, default, what in (
        ("--subtitle-width", USUAL_STYLE.width, "characters on a line"),
        ("--subtitle-lines", USUAL_STYLE.lines, "lines in a cue"),
        ("--reading-speed", USUAL_STYLE.reading_speed, "characters a second that a cue stays up for"),
    ):
        subtitles.add_argument(
            flag, type=type(default), default=default, metavar="N", help=f"{what} (default: {default:g})"
        )


def subtitle_style(args: argparse.Namespace) -> SubtitleStyle:
    return SubtitleStyle(args.subtitle_width, args.subtitle_lines, args.reading_speed)


def stream_options(args: argparse.Namespace, *, live: bool) -> dict[str, Any]:
    """What each stream needs beyond the recognizer's defaults. Call it before a model is waited for."""
    options = {} if live else file_options(args)
    names = [name for name, _ in args.voice]
    if twice := [name for name in names if names.count(name) > 1]:
        raise OptionError(f"--voice gives {twice[0]} twice: join the recordings into one")
    voices = {name: read_audio(path, (0.0, VOICE_S)) for name, path in args.voice}
    return options | ({"voices": voices} if voices else {})


def load_follower(args: argparse.Namespace, *, live: bool) -> Follower:
    """What recognises a stream: the server that `--server` names, or else a model loaded here."""
    options = stream_options(args, live=live)
    if not args.server:
        from draftline.frontends.recognition.conversation import follow

        return partial(follow, load_recognizer(args), **options)
    from draftline.frontends.client.remote import follow_remotely

    return partial(follow_remotely, args.server, args.token, **server_options(args) | options)


def speaker_names(text: str) -> list[str]:
    names = [" ".join(name.split()) for name in comma_separated(text)]
    given = list(filter(None, names))
    if not given or len(set(given)) < len(given):
        raise argparse.ArgumentTypeError("expected a different name for each, such as Agent,Caller")
    return names


def track_choice(text: str) -> dict[int, str]:
    """Each track's number, and its speaker's name or an empty one."""
    if all(part.isdecimal() for part in comma_separated(text)):
        return dict.fromkeys(map(positive_int, comma_separated(text)), "")
    return {number: name for number, name in enumerate(speaker_names(text), 1) if name}


def named_voice(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"expected NAME=FILE, such as Ann=ann.wav, not {text!r}")
    try:
        # A shell leaves a tilde after an equals sign as it is.
        return voice_name(name), os.path.expanduser(path)  # noqa: PTH111
    except OptionError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
