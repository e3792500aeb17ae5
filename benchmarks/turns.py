"""Early cut-offs against the end-of-turn delay: Draftline, a silence timer and Pipecat's Smart Turn.

Each turn is played alone, then silence. Delays are in audio, so they leave out the time to compute.
A set with no `turns` has one turn in each recording, or none where its text is empty.
"""

import argparse
from itertools import product
from pathlib import Path
from statistics import fmean, median

import common
import numpy as np

from draftline import Recognizer, SpeechStart, TurnEnd
from draftline.frontends.bench.clips import find_clips
from draftline.frontends.evaluation.manifests import read_manifest, set_name
from draftline.streaming.runtime.nn.graph import open_graph
from draftline.streaming.segments.voice import WINDOW_S, VoiceDetector

RATE = common.RATE
BEFORE_S, AFTER_S = 0.5, 8.0
TIMERS_S = (0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2)
ASKED_S, GIVES_UP_S = 0.2, 3.0
"""Pipecat's defaults: the pause at which Smart Turn is asked, and the one that ends a turn regardless."""
START_WITHIN_S = 0.3


def load_turns(manifest, half):
    """Each turn's samples, and where its speech starts and ends."""
    rows = read_manifest(manifest)
    chosen = {row.id for row in rows[half == "odd" :: 2 if half else 1]}
    for load in find_clips([manifest], RATE, by_turn=True):
        clip = load()
        if clip.id.partition(" at ")[0] in chosen:
            cut_out = "turns" in rows[0].row or not clip.speech
            start, end = (0, clip.duration_s) if cut_out else (clip.speech[0][0], clip.speech_end_s)
            samples = np.pad(common.floats(clip.samples), (round(BEFORE_S * RATE), round(AFTER_S * RATE)))
            yield samples, BEFORE_S + start, BEFORE_S + end


def find_pauses(samples):
    """Where each begins, and its length."""
    size = round(WINDOW_S * RATE)
    windows = samples[: len(samples) // size * size].reshape(-1, size)
    voiced = np.flatnonzero(np.array(VoiceDetector()(windows)) >= 0.35)
    gaps = np.diff(voiced, append=np.inf) - 1
    return [((at + 1) * WINDOW_S, gap * WINDOW_S) for at, gap in zip(voiced, gaps, strict=True) if gap]


def smart_turn(path):
    from transformers import WhisperFeatureExtractor

    graph, features = open_graph(path), WhisperFeatureExtractor(chunk_length=8)

    def is_complete(samples):
        last = np.pad(samples[-8 * RATE :], (max(0, 8 * RATE - len(samples)), 0))
        inputs = features(last, sampling_rate=RATE, do_normalize=True, return_tensors="np").input_features
        return graph.run(None, {"input_features": inputs})[0].item() > 0.5

    return is_complete


def score(turns, endings):
    """The share cut early in %, the mean and median delay, and how many turns got no ending."""
    delays = [times[-1] - end for (_, _, end), times in zip(turns, endings, strict=True) if times]
    cut = 100 * sum(len(times) > 1 for times in endings) / len(delays)
    return cut, fmean(delays), median(delays), len(turns) - len(delays)


def baselines(turns, is_complete):
    pauses = [find_pauses(samples) for samples, _, _ in turns]
    for wait in TIMERS_S:
        endings = [[at + wait for at, gap in each if gap >= wait] for each in pauses]
        yield "Silence timer", f"{wait:g} s", *score(turns, endings)
    if not is_complete:
        return
    judged = [
        [
            (at, gap, is_complete(samples[: round((at + ASKED_S) * RATE)]))
            for at, gap in each
            if gap >= ASKED_S
        ]
        for (samples, _, _), each in zip(turns, pauses, strict=True)
    ]
    for short, long in product((ASKED_S, 0.4, 0.6, 0.8), (0.8, 1.2, 2.0, GIVES_UP_S)):
        waits = [[(at, gap, short if complete else long) for at, gap, complete in each] for each in judged]
        endings = [[at + wait for at, gap, wait in each if gap >= wait] for each in waits]
        yield "Smart Turn", f"{short:g} s, or {long:g} s", *score(turns, endings)


def measure(recognizer, turns, patience):
    """Each turn's first `SpeechStart` after its speech starts, in seconds, and its `TurnEnd`s."""
    starts, endings = [], []
    for samples, start, _ in turns:
        events = recognizer.session(turn_patience=patience).feed(samples)
        starts += [event.audio_end - start for event in events if isinstance(event, SpeechStart)][:1]
        endings.append([event.audio_end for event in events if isinstance(event, TurnEnd)])
    return starts, endings


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5 * len(results), 3.8), layout="constrained")
    for axes, (name, rows) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        for system in dict.fromkeys(row[0] for row in rows):
            points = sorted((mean, cut) for each, _, cut, mean, *_ in rows if each == system)
            best = [point for i, point in enumerate(points) if all(point[1] <= cut for _, cut in points[:i])]
            axes.plot(*zip(*best, strict=True), "o-", markersize=4, label=system)
        axes.set(
            title=name, xlabel="mean delay, s", ylabel="turns cut early, %", xlim=(0.2, 1.3), ylim=(0, 50)
        )
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", nargs="+", metavar="MANIFEST")
    parser.add_argument("--patience", type=float, nargs="+", default=[0.6, 1, 1.4, 2])
    parser.add_argument("--half", choices=("even", "odd"), help="every second recording, counted from 0")
    parser.add_argument("--config", default="agent")
    parser.add_argument("--smart-turn", type=Path, metavar="FILE", help="its version 3 model, as ONNX")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="each system's best settings")
    args = parser.parse_args()
    recognizer = Recognizer.load(config=args.config, threads=1, turns=True, partials=False)
    is_complete = args.smart_turn and smart_turn(args.smart_turn)
    results = {}
    for manifest in args.manifests:
        turns, rows = list(load_turns(manifest, args.half)), []
        name = f"{set_name(manifest)}, {len(turns)} turns"
        if not any(row.text for row in read_manifest(manifest)):
            starts, _ = measure(recognizer, turns, 1)
            print(f"\n{set_name(manifest)}: speech started in {len(starts)} of {len(turns)} recordings")
            continue
        for patience in args.patience:
            starts, endings = measure(recognizer, turns, patience)
            rows.append(("Draftline", f"{patience:g}", *score(turns, endings)))
        results[name] = [*rows, *baselines(turns, is_complete)]
        headings = ["System", "Setting", "Cut early, %", "Mean delay, s", "Median, s", "No ending"]
        common.print_table(name, headings, results[name])
        soon = sum(delay <= START_WITHIN_S for delay in starts)
        print(f"\nSpeech started in {len(starts)}, after {median(starts):.2f} s (median); {soon} in 300 ms")
    if args.plot:
        draw(results, args.plot)


if __name__ == "__main__":
    main()
