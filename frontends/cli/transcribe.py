"""`draftline transcribe`: recordings to text or subtitles."""

import argparse
import os
import signal
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

from draftline.frontends.audio.sources import is_pipe
from draftline.frontends.cli.outputs import FolderOutput, Format, JoinedOutput, Output
from draftline.frontends.cluster.flags import add_ray_arguments, wants_ray
from draftline.frontends.console.flags import add_model_arguments, load_recognizer
from draftline.frontends.console.screen import Screen
from draftline.frontends.console.stream_flags import (
    add_stream_arguments,
    load_follower,
    stream_options,
    subtitle_style,
    track_choice,
)
from draftline.frontends.console.terminal import on_signals, report, stop_then_interrupt
from draftline.frontends.recognition.archive import find_recordings, transcript_paths
from draftline.frontends.recognition.ledger import Ledger, name_key
from draftline.frontends.recognition.recordings import (
    Recording,
    Update,
    transcribe_in_turn,
    transcribe_together,
)
from draftline.frontends.transcripts.saved import SAVED_SUFFIXES, read_transcripts
from draftline.frontends.transcripts.writers import WRITERS, format_of
from draftline.streaming.errors import OptionError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="audio or video, a folder, - for a pipe, or a JSON transcript to convert",
    )
    parser.add_argument("--format", choices=WRITERS, help="default: text, or as the output file's extension")
    parser.add_argument("-o", "--output", metavar="PATH", help="a file, or a folder/ for a transcript each")
    parser.add_argument("--overwrite", action="store_true", help="replace transcripts that exist")
    parser.add_argument("--realtime", action="store_true", help="live captions, paced like a microphone")
    parser.add_argument("--partials", action="store_true", help="live captions, as fast as the audio comes")
    parser.add_argument(
        "--tracks",
        type=track_choice,
        metavar="N,...|NAME,...",
        help="the sound tracks to hear, from 1, or a speaker's name for each (default: all but translations)",
    )
    add_stream_arguments(parser)
    add_ray_arguments(parser)
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if wants_ray(args) and (args.realtime or args.partials or args.server):
        raise OptionError("--ray is for archives: it does not go with --realtime, --partials or --server")
    if args.tracks and any(args.tracks.values()):
        if args.channels:
            raise OptionError("name the speakers with --tracks or with --channels, not with both")
        args.channels = list(args.tracks.values())
    screen = Screen()
    recordings, output = plan_output(args, screen)
    if not recordings:
        return 0
    if _is_saved(recordings[0]):
        return _convert(recordings, output)
    stop = Event()
    updates = _recognise(args, recordings, output, stop)
    gently = stop_then_interrupt(stop.set)
    on_signal = gently if _is_stream(args, recordings) else signal.default_int_handler
    finished = failed = 0
    with on_signals(on_signal, signal.SIGINT, signal.SIGTERM), screen, output:
        for update in updates:
            screen.caption(update.events)
            output.write(update)
            if update.choice:
                report(f"{update.choice}; see --tracks")
            if update.problem:
                report(update.problem)
                failed += 1
            finished += update.done
            if update.done:
                screen.clear_captions()
            if not args.realtime:
                screen.progress(
                    Path(update.recording.name).name, _share_done(update, finished, len(recordings))
                )
    if stop.is_set():
        raise KeyboardInterrupt
    if failed and len(recordings) > 1:
        report(f"{failed} of {len(recordings)} recordings could not be transcribed in full")
    return 1 if failed else 0


def _is_saved(recording: Recording) -> bool:
    return Path(recording.name).suffix.lower() in SAVED_SUFFIXES


def _convert(files: Sequence[Recording], output: Output) -> int:
    """Write saved transcripts in another format. A bad file stops no other."""
    status = 0
    with output:
        for file in files:
            try:
                output.copy(file, transcripts := read_transcripts(file.name))
            except OptionError as error:
                report(error)
                status = 1
                continue
            for problem in filter(None, (transcript.problem for transcript in transcripts)):
                report(f"{file.name} is an incomplete transcript: {problem}")
    return status


def plan_output(args: argparse.Namespace, screen: Screen) -> tuple[list[Recording], Output]:
    """The recordings that still need a transcript, and where they go. Refusals come before any work."""
    found = _find(args)
    several = len(found) > 1
    target = None if args.output in (None, "-") else Path(args.output)
    if target and _means_folder(args.output, several or Path(args.files[0]).is_dir()):
        return _plan_folder(args, found, target)

    form = Format(args.format or format_of(target) or "text", subtitle_style(args))
    if several and not form.kind.holds_several:
        raise OptionError(f"each recording needs its own {form.name} file: add --output FOLDER/")
    if target and target.is_file():
        if any(Path(recording.name).exists() and target.samefile(recording.name) for recording in found):
            raise OptionError(f"{target} is one of the recordings: choose another output file")
        if not args.overwrite:
            raise OptionError(f"{target} exists: add --overwrite to replace it")
    # A device or a named pipe exists, but holds nothing to lose.
    overwrite = bool(target and target.exists())
    return list(found), JoinedOutput(
        form, target or form.standard_sink(screen), headings=several, overwrite=overwrite
    )


def _find(args: argparse.Namespace) -> dict[Recording, Path]:
    passed_over: list[Path] = []
    found = find_recordings(args.files, passed_over)
    if len(set(map(_is_saved, found))) > 1:
        raise OptionError("give either recordings to recognise or JSON transcripts to convert, not both")
    if passed_over:
        report(f"passed over {len(passed_over)} file(s) with no audio extension, such as {passed_over[0]}")
    if not args.tracks:
        return found
    tracks, by_track = tuple(args.tracks), any(args.tracks.values())
    return {replace(each, tracks=tracks, by_track=by_track): path for each, path in found.items()}


def _plan_folder(
    args: argparse.Namespace, found: dict[Recording, Path], folder: Path
) -> tuple[list[Recording], Output]:
    form, ledger = Format(args.format or "text", subtitle_style(args)), Ledger(folder)
    paths = transcript_paths(found, folder, form.kind.suffix)
    taken = set(map(name_key, paths.values()))
    for recording, usual in paths.items():
        path = ledger.place(recording, usual, taken)
        if path != usual and not (args.overwrite and not path.exists()):
            paths[recording] = path
            taken.add(name_key(path))
            report(f"{usual} is the transcript of another recording, so {recording.name} has {path.name}")
    missing = [recording for recording, path in paths.items() if args.overwrite or not path.exists()]
    if len(missing) < len(paths):
        report(f"kept {len(paths) - len(missing)} transcript(s) in {folder}; see --overwrite")
    folder.mkdir(parents=True, exist_ok=True)
    return missing, FolderOutput(form, paths, ledger)


def _means_folder(output: str, several: bool) -> bool:
    path = Path(output)
    return (
        output.endswith(("/", os.sep)) or path.is_dir() or (several and not path.suffix and not path.exists())
    )


def _recognise(
    args: argparse.Namespace, recordings: Sequence[Recording], output: Output, stop: Event
) -> Iterator[Update]:
    if args.ray is not None:
        from draftline.frontends.cluster.archive import in_order, transcribe_on_ray

        updates = transcribe_on_ray(args, recordings)
        return updates if isinstance(output, FolderOutput) else in_order(updates, recordings)
    if args.server or _is_stream(args, recordings):
        follower = load_follower(args, live=args.realtime or args.partials)
        return transcribe_in_turn(follower, recordings, args.channels, realtime=args.realtime, stop=stop)
    options = stream_options(args, live=False)
    return transcribe_together(load_recognizer(args), recordings, args.channels, **options)


def _is_stream(args: argparse.Namespace, recordings: Sequence[Recording]) -> bool:
    """Audio that may be live. It is not held back for a batch, and what was read outlasts a Ctrl-C."""
    return args.realtime or args.partials or any(is_pipe(recording.source) for recording in recordings)


def _share_done(update: Update, finished: int, total: int) -> float | None:
    if update.done:
        return finished / total
    if update.duration_s:
        return (finished + min(update.position_s / update.duration_s, 1)) / total
    return finished / total if total > 1 else None
