"""Hotwords, word times and confidence, streaming with the default model.

A rare word has five letters or more, and takes several of Whisper's tokens with or without a capital. Each
set's rare words are its hotword list. The unspoken list is 100 rare words of another set.
Times are compared on clips with reference word times and at most 10% cross-talk.
"""

import random
import re
from difflib import SequenceMatcher
from statistics import median

import common
import jiwer
import numpy as np

from draftline import Final, Recognizer
from draftline.frontends.audio.files import AudioFile
from draftline.frontends.evaluation.manifests import read_manifest
from draftline.frontends.evaluation.scoring import units


def rare_words(recognizer, utterances):
    tokens = recognizer.family.bridge.phrase_tokens
    words = {word for each in utterances for word in units(each.text) if word.isalpha() and len(word) > 4}
    return sorted(word for word in words if min(len(tokens(word)), len(tokens(word.title()))) > 1)


def recognise(recognizer, utterance, hotwords=()):
    audio = AudioFile(utterance.audio, utterance.id)
    session = recognizer.session(audio.sample_rate, partials=False, hotwords=hotwords)
    events = [event for block in audio.blocks() for event in session.feed(block)] + session.finish()
    audio.close()
    return [word for event in events if isinstance(event, Final) for word in event.words]


def error_counts(utterance, words, rare):
    """All errors, errors on rare words, reference words, and rare words among them."""
    said = units(utterance.text)
    edits = jiwer.process_words(" ".join(said), " ".join(units(" ".join(word.word for word in words))))
    wrong = [chunk for chunk in edits.alignments[0] if chunk.type in ("substitute", "delete")]
    missed = sum(word in rare for chunk in wrong for word in said[chunk.ref_start_idx : chunk.ref_end_idx])
    errors = edits.substitutions + edits.deletions + edits.insertions
    return np.array([errors, missed, len(said), sum(word in rare for word in said)])


def matches(said, words):
    """{index in words: index in said} for the words that are right."""
    said, heard = ([re.sub(r"\W", "", w.lower()) for w in side] for side in (said, [w.word for w in words]))
    runs = SequenceMatcher(None, said, heard, autojunk=False).get_matching_blocks()
    return {run.b + i: run.a + i for run in runs for i in range(run.size)}


def main():
    parser = common.arguments(__doc__, threads=1, peer=False)
    parser.add_argument("--unspoken", required=True, metavar="MANIFEST", help="the other set")
    parser.add_argument("--limit", type=int, help="recordings from each manifest")
    args = parser.parse_args()
    recognizer = Recognizer.load(threads=args.threads)
    sets = [read_manifest(manifest)[: args.limit] for manifest in args.manifests]
    spoken = {word for utterances in sets for each in utterances for word in units(each.text)}
    others = [word for word in rare_words(recognizer, read_manifest(args.unspoken)) if word not in spoken]
    unspoken = random.Random(0).sample(others, 100)

    counts, right, wrong, starts, ends = {}, [], [], [], []
    for utterances in sets:
        rare = rare_words(recognizer, utterances)
        for utterance in utterances:
            for name, hotwords in {"rare words": rare, "100 unspoken": unspoken, "none": ()}.items():
                words = recognise(recognizer, utterance, hotwords)
                counts[name] = counts.get(name, 0) + error_counts(utterance, words, rare)
            found = matches(utterance.text.split(), words)
            for index, word in enumerate(words):
                (right if index in found else wrong).append(word.confidence)
            if (timed := utterance.row.get("words")) and utterance.row.get("overlap", 0) <= 0.1:
                for heard, said in matches([row[-1] for row in timed], words).items():
                    starts.append(abs(words[heard].start - timed[said][0]))
                    ends.append(abs(words[heard].end - timed[said][1]))

    _, _, length, rare_length = counts["none"]
    rows = [
        [name, 100 * errors / length, int(errors), int(missed)]
        for name, (errors, missed, *_) in counts.items()
    ]
    common.print_table(
        f"{length} words, {rare_length} rare.", ["Hotwords", "WER %", "errors", "rare words missed"], rows
    )
    auc = np.mean(np.sign(np.subtract.outer(right, wrong))) / 2 + 0.5
    print(f"\nConfidence: AUC {auc:.3f} over {len(right)} right and {len(wrong)} wrong words.")
    if starts:
        print(f"Median error of {len(starts)} words: start {median(starts):.3f} s, end {median(ends):.3f} s.")


if __name__ == "__main__":
    main()
