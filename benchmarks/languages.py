"""Errors in each language, live: with the language given, and with it detected.

Given, each clip is a stream of its own. Detected, a language's clips are one stream, half a second apart.
"""

import argparse

import common
import numpy as np
import soxr

from draftline import Final, Recognizer, read_audio
from draftline.frontends.evaluation.manifests import read_manifest
from draftline.frontends.evaluation.scoring import Errors, choose_metric, count_errors
from draftline.streaming.text import join_words

GAP = np.zeros(common.RATE // 2, np.float32)


def finals(recognizer, samples, **options):
    session = recognizer.session(partials=False, **options)
    return [event for event in session.feed(samples) + session.finish() if isinstance(event, Final)]


def measure(recognizer, code, utterances, detect):
    """Errors with the language given and detected, and how many finals were in it, of how many."""
    clips = [soxr.resample(*read_audio(each.audio), common.RATE) for each in utterances]
    references = [each.text for each in utterances]
    metric = choose_metric(references)

    def errors(reference, found):
        return count_errors(reference, join_words(final.text for final in found), metric, code)

    heard = [finals(recognizer, clip, language=code) for clip in clips]
    given = sum(map(errors, references, heard, strict=True), Errors())
    if not detect:
        return given, Errors(), 0, 0
    found = finals(recognizer, np.concatenate([part for clip in clips for part in (clip, GAP)]))
    return given, errors(" ".join(references), found), sum(f.language == code for f in found), len(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", metavar="CODE=MANIFEST")
    parser.add_argument("--model", default=common.WHISPER)
    parser.add_argument("--drafter", help="none, or a drafter (default: Draftline's)")
    parser.add_argument("--limit", type=int, help="clips from each manifest")
    parser.add_argument("--given-only", action="store_true")
    args = parser.parse_args()
    recognizer = Recognizer.load(args.model, drafter=args.drafter, threads=1)
    results = {
        code: measure(recognizer, code, read_manifest(manifest)[: args.limit], not args.given_only)
        for code, _, manifest in (each.partition("=") for each in args.sets)
    }
    results["pooled"] = [sum(column[1:], column[0]) for column in zip(*results.values(), strict=True)]
    rows = [
        [code, given.length, given.total, given.percent, detected.total, detected.percent, f"{right}/{count}"]
        for code, (given, detected, right, count) in results.items()
    ]
    headings = ["", "length", "given: errors", "%", "detected: errors", "%", "finals in the language"]
    common.print_table(args.model, headings, rows)


if __name__ == "__main__":
    main()
