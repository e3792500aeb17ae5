"""Errors with a microphone each in a simulated room: `python benchmarks/bleed.py MANIFEST`.

Pairs of a set's short clips are spoken in turn or at once. Each channel is scored against its own clip.
"""

import argparse

import numpy as np
import soxr

from draftline import Recognizer, read_audio, transcribe
from draftline.frontends.evaluation.manifests import read_manifest
from draftline.frontends.evaluation.scoring import Errors, count_errors

RATE = 16_000
REVERBERATION_S, DELAY_S, NOISE_DB = 0.5, 0.006, -45
LONGEST_S = 6


def room(rng: np.random.Generator) -> np.ndarray:
    """An impulse response of unit energy: a late and dull direct sound, then a stronger tail."""
    count = round(REVERBERATION_S * RATE)
    tail = rng.normal(size=count) * 10 ** (-3 * np.arange(count) / count)
    response = np.concatenate([np.zeros(round(DELAY_S * RATE)), [0.6], 0.8 * tail / np.linalg.norm(tail)])
    response = np.convolve(response, 0.6 ** np.arange(16))
    return response / np.linalg.norm(response)


def scene(clips: list[np.ndarray], second_at: int, bleed_db: float, rng: np.random.Generator) -> np.ndarray:
    audio = rng.normal(size=(second_at + sum(map(len, clips)) + RATE, 2)) * 10 ** (NOISE_DB / 20)
    for channel, (clip, at) in enumerate(zip(clips, (0, second_at), strict=True)):
        audio[at : at + len(clip), channel] += clip
        overheard = np.convolve(clip, room(rng)) * 10 ** (bleed_db / 20)
        audio[at : at + len(overheard), 1 - channel] += overheard
    return (0.05 * audio).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--pairs", type=int, default=8)
    args = parser.parse_args()
    recognizer, short = Recognizer.load(), []
    for utterance in read_manifest(args.manifest)[1::2]:
        samples, rate = read_audio(utterance.audio)
        if len(samples) < LONGEST_S * rate:
            short.append((soxr.resample(samples, rate, RATE) / samples.std(), utterance.text))
    pairs = list(zip(short[: args.pairs], short[::-1], strict=False))
    print("speaking  bleed dB  keep_bleed  errors/words")
    for at_once in (False, True):
        for bleed_db, keep in ((-np.inf, True), (-30, True), (-30, False), (-15, True), (-15, False)):
            rng, errors = np.random.default_rng(0), Errors()
            for pair in pairs:
                clips = [clip for clip, _ in pair]
                audio = scene(clips, RATE // 2 if at_once else len(clips[0]), bleed_db, rng)
                heard = transcribe(audio, recognizer, sample_rate=RATE, channels=["A", "B"], keep_bleed=keep)
                for name, (_, text) in zip("AB", pair, strict=True):
                    errors += count_errors(
                        text, " ".join(s.text for s in heard.segments if s.speaker == name)
                    )
            way = "at once" if at_once else "in turn"
            print(f"{way:8}  {bleed_db:8}  {keep!s:10}  {errors.total}/{errors.length}", flush=True)


if __name__ == "__main__":
    main()
