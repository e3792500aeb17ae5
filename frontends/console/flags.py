"""The flags that choose a model and its options, shared by every command."""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from draftline.streaming.errors import OptionError
from draftline.streaming.options import (
    DECODERS,
    OPTION_NAMES,
    PRECISIONS,
    TUNING_NAMES,
    WHOLE_SEGMENT,
    Options,
    reject_unknown,
)
from draftline.streaming.presets import load_config, preset_names
from draftline.streaming.text_files import read_lines

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer

LOAD_FLAGS = ("model", "config", "drafter", "speaker_model", "precision", "device", "threads")


def add_model_arguments(parser: argparse.ArgumentParser, *, several_decoders: bool = False) -> None:
    model = parser.add_argument_group("model")
    model.add_argument("--model", help="a name or folder (default: openai/whisper-base)")
    model.add_argument(
        "--drafter",
        help="a Parakeet or wav2vec2 CTC model to draft for Whisper (default: nvidia/parakeet-ctc-0.6b)",
    )
    model.add_argument("--config", help=f"a TOML file or a preset: {', '.join(preset_names())}")
    model.add_argument("--precision", choices=PRECISIONS, help="default: auto")
    model.add_argument("--device", help="where the model runs: cpu (the default) or cuda")
    model.add_argument("--threads", type=positive_int, metavar="N", help="default: every core")

    speech = parser.add_argument_group("languages and speakers")
    speech.add_argument(
        "--language",
        metavar="CODE,...",
        help="the spoken language, such as es or pt-BR, or several to choose among (default: detect it)",
    )
    speech.add_argument(
        "--translate", action="store_true", default=None, help="write English, whatever is spoken"
    )
    speech.add_argument(
        "--diarize", action="store_true", default=None, help="tell speakers apart by their voices"
    )
    speech.add_argument(
        "--speakers",
        type=speaker_count,
        default={},
        metavar="N|N-M",
        help="how many people speak, or bounds such as 2-4, 2- or -4; implies --diarize",
    )
    speech.add_argument("--speaker-model", metavar="FILE", help="CAM++'s weights (default: download them)")

    decoding = parser.add_argument_group("decoding")
    if several_decoders:
        decoding.add_argument(
            "--decoder",
            dest="decoders",
            type=comma_separated,
            action="extend",
            metavar="NAME,...",
            help=f"decoders to compare, from {', '.join(DECODERS)} (default: the model's own)",
        )
        parser.set_defaults(decoder=None)
    else:
        decoding.add_argument("--decoder", choices=DECODERS, help="default: the model's own")
    decoding.add_argument(
        "--chunk-frames", type=int, metavar="N", help="encoder frames in a chunk; -1 is full context"
    )
    decoding.add_argument(
        "--hotword", action="append", default=[], metavar="PHRASE", help="a name or term; repeatable"
    )
    decoding.add_argument(
        "--hotwords",
        type=hotword_list,
        action="extend",
        default=[],
        metavar="FILE",
        help="a file of them, one on each line; repeatable",
    )
    decoding.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=f"a session option, such as silence_ms=400; repeatable. Keys: {', '.join(OPTION_NAMES)}",
    )


def load_recognizer(args: argparse.Namespace) -> Recognizer:
    """The model that the flags name, with their options as its sessions' defaults."""
    options = session_options(args)  # A mistake here should not have to wait for torch.
    from draftline.streaming.recognizer import Recognizer

    return Recognizer.load(**{flag: getattr(args, flag) for flag in LOAD_FLAGS}, **options)


def server_options(args: argparse.Namespace, local_flags: Collection[str] = ()) -> dict[str, Any]:
    """What to ask of a server. The choice of model is refused, and `local_flags` are not sent."""
    config = _config(args)
    for key in LOAD_FLAGS:
        if key in config or (getattr(args, key) and key != "config"):
            raise OptionError(f"with --server, {key} is the server's to choose: give it to `draftline serve`")
    return {key: value for key, value in (config | session_options(args)).items() if key not in local_flags}


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    """Nobody waits on a file's partials, so it is drafted a whole segment at a time unless the user says."""
    chosen = _config(args) | session_options(args)
    return {"chunk_frames": chosen.get("chunk_frames", WHOLE_SEGMENT), "partials": False}


def _config(args: argparse.Namespace) -> dict[str, Any]:
    return load_config(args.config) if args.config else {}


def session_options(args: argparse.Namespace) -> dict[str, Any]:
    """The session options that were given on the command line, checked."""
    options = {key: parse_option(key, value) for key, value in map(split_assignment, args.set)}
    if args.speakers or getattr(args, "voice", None):
        options |= {"diarize": True, **args.speakers}
    for key in ("decoder", "chunk_frames", "language", "translate", "diarize"):
        if getattr(args, key) is not None:
            options[key] = getattr(args, key)
    if hotwords := [*options.get("hotwords", ()), *args.hotwords, *args.hotword]:
        options["hotwords"] = hotwords
    Options().updated(options)
    return options


def split_assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise OptionError(f"expected KEY=VALUE, not {text!r}")
    return key.strip().replace("-", "_"), value.strip()


def parse_option(key: str, text: str) -> Any:
    """An option's value from its text. What does not convert is left for `Options` to refuse."""
    reject_unknown([key], OPTION_NAMES, also=TUNING_NAMES)
    default = Options().get(key)
    if default is None:
        return text
    if isinstance(default, bool):
        return {"true": True, "false": False}.get(text.lower(), text)
    if isinstance(default, tuple):
        return comma_separated(text)
    try:
        return type(default)(text)
    except ValueError:
        return text


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def hotword_list(path: str) -> list[str]:
    try:
        return [line for _, line in read_lines(Path(path))]
    except OptionError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def speaker_count(text: str) -> dict[str, int]:
    """`3` is exactly three. `2-4`, `2-` and `-4` are bounds."""
    least, dash, most = text.partition("-")
    bounds = {"min_speakers": least, "max_speakers": most if dash else least}
    if not (least + most).isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number, or bounds such as 2-4, 2- or -4, not {text!r}")
    return {key: positive_int(bound) for key, bound in bounds.items() if bound}


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)
