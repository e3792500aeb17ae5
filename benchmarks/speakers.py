"""Who spoke: Draftline live, Draftline once the whole file is heard, and Senko offline.

Each recording is streamed with partials off. Senko labels the same words: each gets the turn that covers most
of it, or the nearest. A manifest needs `turns` or `words`. One with only a `speaker` for each clip is made
into meetings: the clips of --readers people, shuffled and joined end to end.
"""

import argparse
import random
import time
from collections import defaultdict
from dataclasses import replace

from common import RATE, blocks, print_table

# isort: split
import numpy as np
import soxr

from draftline import Final, Recognizer, read_audio
from draftline.frontends.evaluation.manifests import read_manifest, set_name
from draftline.frontends.evaluation.speakers import SpeakerErrors, score_speakers
from draftline.frontends.evaluation.turns import Turn, reference_turns
from draftline.streaming.speakers.diarizer import Diarizer


def recordings(manifest, readers):
    """Samples, with who speaks when."""
    by_reader = defaultdict(list)
    for utterance in read_manifest(manifest):
        samples = soxr.resample(*read_audio(utterance.audio), RATE)
        if turns := reference_turns(utterance, {}):
            yield samples, turns
        else:
            by_reader[utterance.row["speaker"]].append(samples)
    names = sorted(by_reader)
    for first in range(0, len(names) - readers + 1, readers):
        clips = [(name, clip) for name in names[first : first + readers] for clip in by_reader[name]]
        random.Random(first).shuffle(clips)
        ends = np.cumsum([len(clip) / RATE for _, clip in clips])
        turns = [
            Turn(end - len(clip) / RATE, end, name) for (name, clip), end in zip(clips, ends, strict=True)
        ]
        yield np.concatenate([clip for _, clip in clips]), turns


def time_segments():
    """A list that gets the CPU time of each segment's prints and labels. It needs one thread."""
    costs_s, hear, label = [], Diarizer.hear, Diarizer.label

    def timed_hear(*arguments):
        costs_s.append(-time.process_time())
        heard = yield from hear(*arguments)
        costs_s[-1] += time.process_time()
        return heard

    def timed_label(*arguments):
        costs_s[-1] -= time.process_time()
        finals = label(*arguments)
        costs_s[-1] += time.process_time()
        return finals

    Diarizer.hear, Diarizer.label = timed_hear, timed_label
    return costs_s


def stream(recognizer, samples):
    """The live finals, and the same labelled again."""
    session = recognizer.session(diarize=True, partials=False)
    events = [
        event for block in blocks(samples, RATE // 4) for event in session.feed(block)
    ] + session.finish()
    finals = [event for event in events if isinstance(event, Final)]
    return finals, session.relabel(finals)


def as_senko_labels(result, words):
    turns = result["raw_segments"] if result else [{"start": 0, "end": 0, "speaker": "nobody"}]

    def speaker(word):
        return max(turns, key=lambda turn: min(turn["end"], word.end) - max(turn["start"], word.start))[
            "speaker"
        ]

    return [replace(word, speaker=speaker(word)) for word in words]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", nargs="+", metavar="MANIFEST")
    parser.add_argument("--readers", type=int, default=8)
    parser.add_argument("--speaker-model", metavar="FILE")
    parser.add_argument("--senko", action="store_true", help="it needs `pip install senko`")
    args = parser.parse_args()
    recognizer = Recognizer.load(speaker_model=args.speaker_model, diarize=True, threads=1)
    if args.senko:
        import senko

        peer = senko.Diarizer(device="cpu", warmup=False)
        peer.logical_cores = 1
    costs_s, rows, audio_s, peer_s = time_segments(), [], 0.0, 0.0
    for manifest in args.manifests:
        errors = defaultdict(SpeakerErrors)
        for samples, turns in recordings(manifest, args.readers):
            live, again = (
                [word for final in each for word in final.words] for each in stream(recognizer, samples)
            )
            errors["live"] += score_speakers(turns, live)
            errors["whole file"] += score_speakers(turns, again)
            audio_s += len(samples) / RATE
            if args.senko:
                peer_s -= time.process_time()
                result = peer.diarize_samples(samples.clip(-1, 1))
                peer_s += time.process_time()
                errors["Senko"] += score_speakers(turns, as_senko_labels(result, live))
        rows += [
            [
                set_name(manifest),
                system,
                each.wrong_percent,
                f"{each.counted_right}/{each.recordings}",
                each.der_percent,
            ]
            for system, each in errors.items()
        ]
    print_table("Speakers", ["Set", "System", "Wrong speaker %", "Count right", "DER %"], rows)
    added_ms = (1000 * np.percentile(costs_s, [50, 95, 100])).tolist()
    print_table(
        "What labels cost, on one thread",
        ["CPU s per audio s", "Senko's", "ms a final: median", "p95", "most"],
        [[sum(costs_s) / audio_s, peer_s / audio_s if args.senko else "", *added_ms]],
    )


if __name__ == "__main__":
    main()
