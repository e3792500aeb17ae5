"""A long recording with word times: Draftline, and faster-whisper plain and batched.

Models are loaded and the audio is decoded beforehand. The systems take turns, and each one's median round
counts. A round takes about a minute for 5 minutes of audio.
"""

from functools import partial
from itertools import islice

import common
from faster_whisper import BatchedInferencePipeline

from draftline import Recognizer

GREEDY = {"beam_size": 1, "temperature": 0}


def peer_text(pipeline, audio, **options):
    segments, _ = pipeline.transcribe(audio, language="en", word_timestamps=True, **options)
    return "".join(segment.text for segment in segments)


def main():
    parser = common.arguments(__doc__, threads=2)
    parser.add_argument("--limit", type=int, default=1, help="recordings from each manifest (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    args = parser.parse_args()
    clips = [clip for manifest in args.manifests for clip in islice(common.load_clips(manifest), args.limit)]
    recordings = [common.floats(clip.samples) for clip in clips]
    audio_s = sum(clip.duration_s for clip in clips)

    recognizer = Recognizer.load(threads=args.threads)
    model = common.faster_whisper(args.ct2, args.threads)
    systems = {
        "Draftline": lambda audio: common.recognise(recognizer, [audio], chunk_frames=-1, partials=False),
        "faster-whisper, beam 5": partial(peer_text, model),
        "faster-whisper, greedy": partial(peer_text, model, **GREEDY),
        "faster-whisper, greedy, batches of 8": partial(peer_text, BatchedInferencePipeline(model), **GREEDY),
    }
    for transcribe in systems.values():
        transcribe(recordings[0][: 5 * common.RATE])
    rounds = [
        {name: [common.timed(run, audio) for audio in recordings] for name, run in systems.items()}
        for _ in range(args.rounds)
    ]
    rows = []
    for name in systems:
        costs = sorted((each[name] for each in rounds), key=lambda x: sum(c.wall_s for c in x))[
            args.rounds // 2
        ]
        errors = common.word_errors([clip.text for clip in clips], [cost.result for cost in costs])
        wall_s, cpu = sum(cost.wall_s for cost in costs), sum(cost.cpu_s for cost in costs) / audio_s
        rows.append([name, wall_s, wall_s / rows[0][1] if rows else 1, cpu, errors.percent, errors.total])
    common.print_table(
        f"Files with word times: {audio_s:.0f} s, {errors.length} words, int8, threads: {args.threads}.",
        ["System", "seconds", "times Draftline's", "CPU s per audio s", "WER %", "errors"],
        rows,
    )


if __name__ == "__main__":
    main()
