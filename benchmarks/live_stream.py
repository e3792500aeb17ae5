"""One live stream: CPU and word errors of Draftline and of whisper_streaming.

Each manifest gives one stream, of its recordings with pauses between. Nothing waits for a clock, so a system
that is slower than real time still takes every step. About 2 s for each second of audio.
"""

from functools import partial

import common
import numpy as np
from whisper_streaming_peer import SETTINGS, Peer

from draftline import Recognizer
from draftline.frontends.bench.clips import find_clips
from draftline.frontends.bench.tapes import Plan, make_tapes, packets


def main():
    parser = common.arguments(__doc__, threads=1)
    parser.add_argument("--whisper-streaming", required=True, metavar="DIR", help="its checkout")
    parser.add_argument("--seconds", type=float, default=30, help="from each manifest (default: %(default)s)")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["defaults", "fastest"])
    args = parser.parse_args()

    streams, references = [], []
    for manifest in args.manifests:
        plan = Plan(args.seconds, pause_s=1.0, flushes=False)
        (tape,) = make_tapes(find_clips([manifest], common.RATE), 1, plan)
        streams.append(common.floats(np.concatenate([p for _, p in packets(tape, 1.0) if p is not None])))
        references.append(" ".join(track.clip.text for track in tape))
    audio_s = sum(map(len, streams)) / common.RATE

    def live(recognizer, audio):
        return common.recognise(recognizer, common.blocks(audio, common.PACKET))

    systems = {
        name: partial(live, Recognizer.load(config=preset, threads=args.threads))
        for name, preset in common.PRESETS.items()
    }
    model = common.faster_whisper(args.ct2, args.threads)
    for setting in args.settings:
        label = SETTINGS[setting]
        systems[f"whisper_streaming, {label}"] = Peer(args.whisper_streaming, model, setting).transcribe

    rows = []
    for name, transcribe in systems.items():
        transcribe(streams[0][: 2 * common.RATE])
        costs = [common.timed(transcribe, audio) for audio in streams]
        errors = common.word_errors(references, [cost.result for cost in costs])
        cpu = sum(cost.cpu_s for cost in costs) / audio_s
        rows.append([name, cpu, cpu / rows[0][1] if rows else 1, errors.percent, errors.total])
    common.print_table(
        f"One live stream: {audio_s:.0f} s, {errors.length} words, int8, threads: {args.threads}.",
        ["System", "CPU s per audio s", "times Draftline's", "WER %", "errors"],
        rows,
    )


if __name__ == "__main__":
    main()
