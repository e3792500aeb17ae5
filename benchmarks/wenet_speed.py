"""Draftline beside WeNet and sherpa-onnx, on the same full-size random weights and one thread.

Random weights draft nonsense, so the encoder runs in full and its posteriors are then replaced: 4 tokens a
second, a stated share of them doubtful. A random decoder prefers no token, which keeps sasd's beam full.

    python benchmarks/wenet_speed.py --peer-python PYTHON_THAT_HAS_WENET
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import torch

from draftline import Final, Recognizer
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.registry import new_search
from draftline.streaming.languages import Language
from draftline.streaming.models import wenet
from draftline.streaming.models.family import Frames
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.tasks import run_alone

HERE = Path(__file__).parent
RATE = 16_000
SECONDS = 5
FRAMES_PER_SECOND = 25
TOKENS = 4 * SECONDS
PACKET = RATE // 10
CHUNK = 16
MANY = 32
REPEATS = 15
DOUBTFUL = (0.16, 0.5)


def posteriors(vocabulary, doubtful, seed):
    """[frames, vocabulary] with one peak a token. A doubtful peak has three rivals."""
    random = np.random.default_rng(seed)
    frames = SECONDS * FRAMES_PER_SECOND
    probs = np.exp(random.normal(-18, 2, (frames, vocabulary))).astype(np.float32)
    probs[:, 0] = 1
    # The rounding differs by utterance, so that the share holds over many.
    unsure = set(random.permutation(TOKENS)[: int(doubtful * TOKENS + random.random())])
    for token, frame in enumerate(np.linspace(3, frames - 6, TOKENS).astype(int)):
        probs[frame, 0] = 1e-3
        labels = random.choice(vocabulary - 3, 4, replace=False) + 3
        probs[frame, labels] = (0.7, 0.2, 0.07, 0.03) if token in unsure else (1, 1e-3, 3e-4, 1e-4)
    return torch.from_numpy(np.log(probs / probs.sum(1, keepdims=True)))


class Scripted:
    """A drafter that does all its work, and then gives each segment the next script's posteriors."""

    def __init__(self, drafter, scripts):
        self._drafter, self._scripts, self._segments = drafter, scripts, 0

    def __getattr__(self, name):
        return getattr(self._drafter, name)

    def start(self, options):
        self._segments += 1
        return {"state": self._drafter.start(options), "rest": self._scripts[self._segments % MANY]}

    def encode(self, chunks):
        results = self._drafter.encode([replace(chunk, state=chunk.state["state"]) for chunk in chunks])
        for index, (chunk, frames) in enumerate(zip(chunks, results, strict=True)):
            rest = chunk.state["rest"]
            results[index] = replace(frames, log_probs=rest[: frames.settled])
            chunk.state["rest"] = rest[frames.settled :]
        return results


def stream(recognizer, samples, count, **options):
    """CPU seconds per audio second, and milliseconds from the end of the audio to the finals."""
    began = time.process_time()
    sessions = [recognizer.session(**options) for _ in range(count)]
    for start in range(0, len(samples), PACKET):
        for session in sessions:
            session.push(samples[start : start + PACKET])
        recognizer.engine.step(sessions)
    ended = time.process_time()
    for session in sessions:
        session.push_end()
    events = recognizer.engine.step(sessions)
    now = time.process_time()
    for session in sessions:
        words = sum(len(event.words) for event in events[session] if isinstance(event, Final))
        if words < TOKENS - 2:
            raise RuntimeError(f"a stream gave {words} of {TOKENS} words") from session.error
    return (now - began) / SECONDS / count, 1000 * (now - ended)


def search_seconds(recognizer, scripts, width, decoder):
    """CPU seconds per audio second in the search and its decoder passes."""
    options, states = recognizer.resolve(decoder=decoder), torch.randn(len(scripts[0]), width)
    spent = 0
    for script in scripts:
        draft, search = Draft(0, 0.04), new_search(recognizer.family, options, Language())
        for start in range(0, len(script), CHUNK):
            rows = slice(start, start + CHUNK)
            draft.append(Frames(script[rows], len(script[rows]), states[rows]))
            began = time.process_time()
            run_alone((search.advance if rows.stop < len(script) else search.finish)(draft, None))
            spent += time.process_time() - began
    return spent / SECONDS / len(scripts)


def encoder_gigaflops(folder):
    """Per audio second, in the encoder's and the CTC head's matrix products."""
    weights = torch.load(folder / "final.pt", weights_only=True, mmap=True)
    products = [
        x for name, x in weights.items() if name.startswith(("encoder", "ctc")) and name.endswith("weight")
    ]
    second_convolution = weights["encoder.embed.conv.2.weight"].numel()
    # That one runs at each of 19 frequencies.
    return 2 * FRAMES_PER_SECOND * (sum(x.numel() for x in products) + 18 * second_convolution) / 1e9


def measure_draftline(folder, samples):
    family = wenet.load(str(folder), Runtime.choose())
    vocabulary, width = torch.load(folder / "final.pt", weights_only=True, mmap=True)[
        "ctc.ctc_lo.weight"
    ].shape
    results = {}
    for doubtful in DOUBTFUL:
        scripts = [posteriors(vocabulary, doubtful, seed) for seed in range(MANY)]
        recognizer = Recognizer(replace(family, drafter=Scripted(family.drafter, scripts)), threads=1)
        runs = {f"sasd, {doubtful:.0%} doubtful": {}}
        if doubtful == DOUBTFUL[0]:
            runs["the same, no voice detector"] = {"endpointing": False}
            runs["greedy, no voice detector"] = {"endpointing": False, "decoder": "greedy"}
        for name, options in runs.items():
            cpu, final = zip(
                *[stream(recognizer, samples, 1, **options) for _ in range(REPEATS + 1)][1:], strict=True
            )
            results[f"Draftline {name}"] = {
                "cpu": statistics.mean(cpu),
                "cpu_many": stream(recognizer, samples, MANY, **options)[0],
                "final_ms": statistics.median(final),
            }
        for decoder in ("sasd", "rescore"):
            seconds = search_seconds(recognizer, scripts[:REPEATS], width, decoder)
            results[f"Search only: {decoder}, {doubtful:.0%} doubtful"] = {"cpu": seconds}
    return results


def peer(python, *arguments):
    done = subprocess.run(
        [python, HERE / "wenet_peer.py", *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"the peer failed:\n{done.stderr[-2000:]}")
    return done.stdout


def measure_peers(python, folder, samples):
    np.save(folder / "audio.npy", samples)

    def timing(command, *arguments):
        return json.loads(
            peer(python, command, folder, "--audio", folder / "audio.npy", *arguments).splitlines()[-1]
        )

    scripted = timing("wenet", "--tokens", TOKENS, "--repeats", REPEATS)
    # WeNet encodes one stream at a time, so a further stream costs what the first does.
    results = {
        f"WeNet int8, rescoring with {name}": {**scripted[key], "cpu_many": scripted[key]["cpu"]}
        for key, name in (("both", "both decoders"), ("left", "one decoder"))
    }
    if (folder / "int8.onnx").exists():
        one, many = (timing("sherpa", "--streams", count)["cpu"] for count in (1, MANY))
        results["sherpa-onnx int8, CTC only"] = {"cpu": one, "cpu_many": many}
    return results


def report(size, results, gigaflops):
    print(f"\n| {size} size | CPU s per audio s, 1 stream | {MANY} streams | End to final, ms |")
    print("|---|---|---|---|")
    for name, row in results.items():
        columns = (("cpu", ".5f"), ("cpu_many", ".5f"), ("final_ms", ".1f"))
        print(f"| {name} |", *(f"{format(row[key], spec) if key in row else ''} |" for key, spec in columns))
    greedy = results["Draftline greedy, no voice detector"]
    one, many = gigaflops / greedy["cpu"], gigaflops / greedy["cpu_many"]
    print(f"\nGreedy achieves {one:.0f} GFLOP/s on 1 stream and {many:.0f} on {MANY}.")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--peer-python", required=True, help="a Python that imports wenet, and perhaps sherpa_onnx"
    )
    parser.add_argument("--sizes", nargs="+", default=["aishell", "wenetspeech"])
    parser.add_argument("--work", type=Path, help="keep the random models in this folder, for the next run")
    parser.add_argument("--skip-peers", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    samples = soundfile.read(HERE.parent / "demo/sample.flac", SECONDS * RATE, dtype="float32")[0]
    sherpa = (
        subprocess.run([args.peer_python, "-c", "import sherpa_onnx"], capture_output=True).returncode == 0
    )

    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        for size in args.sizes:
            folder = (args.work or Path(scratch)) / size
            if not (folder / "int8.zip").exists():
                peer(args.peer_python, "build", folder, "--size", size, *["--sherpa"] * sherpa)
            peers = {} if args.skip_peers else measure_peers(args.peer_python, folder, samples)
            report(size, peers | measure_draftline(folder, samples), encoder_gigaflops(folder))


if __name__ == "__main__":
    main()
