"""Long recordings with word times: Draftline's three settings, faster-whisper, and Parakeet in onnx-asr.

Models are loaded and the audio is decoded beforehand. The systems take turns, and each one's median round
counts. Draftline detects the language, and the peers are told it. A round takes about 30 s for a minute of
audio.
"""

from functools import partial
from importlib.metadata import distribution
from itertools import islice

import common
from matplotlib.figure import Figure

from draftline import Recognizer, transcribe

# With no fallback to higher temperatures, a loop would go on through the earlier text.
GREEDY = {"beam_size": 1, "temperature": 0, "condition_on_previous_text": False}


def draftline(threads):
    def text(recognizer, audio, **options):
        return transcribe(audio, recognizer, sample_rate=common.RATE, **options).text

    default, fast = (Recognizer.load(config=name, threads=threads) for name in ("default", "fast"))
    yield "Draftline", partial(text, default)
    yield "Draftline, --decoder greedy", partial(text, default, decoder="greedy")
    yield "Draftline, --config fast", partial(text, fast)


def faster_whisper(size, folder, threads):
    from faster_whisper import BatchedInferencePipeline

    def text(pipeline, audio):
        segments, _ = pipeline.transcribe(audio, language="en", word_timestamps=True, **GREEDY)
        return "".join(segment.text for segment in segments)

    model = common.faster_whisper(folder, threads)
    yield f"faster-whisper {size}, greedy", partial(text, model)
    yield f"faster-whisper {size}, greedy, batched", partial(text, BatchedInferencePipeline(model))


def onnx_asr(folder, threads):
    import onnx_asr
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    settings = {"sess_options": options, "providers": ["CPUExecutionProvider"]}
    model = onnx_asr.load_model("nemo-conformer-ctc", folder, quantization="int8", **settings)
    detector = onnx_asr.load_vad(
        "silero", distribution("silero-vad").locate_file("silero_vad/data"), **settings
    )
    # Its defaults pad batches and cut at every breath. These give it segments more like ours.
    segmenting = {"min_silence_duration_ms": 1000, "speech_pad_ms": 200}
    recognize = partial(model.with_vad(detector, **segmenting).with_timestamps().recognize, batch_size=1)
    yield "onnx-asr, Parakeet int8", lambda audio: " ".join(segment.text for segment in recognize(audio))


def draw(rows, caption, path):
    figure = Figure(figsize=(9.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, _, _, cpu, percent, _), marker in zip(rows, "osDv^<>P", strict=False):
        colour = "#2a9d8f" if name.startswith("Draftline") else "#6c757d"
        axes.scatter(cpu, percent, 90, marker=marker, color=colour, label=name)
    axes.set(title=caption, xlabel="CPU seconds for a second of audio", ylabel="Word error rate, %")
    axes.set(xlim=(0, None), ylim=(0, 1.1 * axes.get_ylim()[1]))
    figure.legend(loc="outside right center", frameon=False)
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def main():
    parser = common.arguments(__doc__, threads=2, peer=False)
    parser.add_argument("--base", metavar="DIR", help="whisper-base, converted for CTranslate2")
    parser.add_argument("--small", metavar="DIR", help="whisper-small, the same")
    parser.add_argument("--parakeet", metavar="DIR", help="an int8 export of Parakeet CTC 0.6B for onnx-asr")
    parser.add_argument("--limit", type=int, default=1, help="recordings from each manifest (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--plot", metavar="FILE", help="draw error rate against CPU")
    args = parser.parse_args()
    clips = [clip for manifest in args.manifests for clip in islice(common.load_clips(manifest), args.limit)]
    recordings = [common.floats(clip.samples) for clip in clips]
    audio_s = sum(clip.duration_s for clip in clips)

    systems = dict(draftline(args.threads))
    for size in ("small", "base"):
        if folder := getattr(args, size):
            systems.update(faster_whisper(size, folder, args.threads))
    if args.parakeet:
        systems.update(onnx_asr(args.parakeet, args.threads))
    for run in systems.values():
        run(recordings[0][: 5 * common.RATE])
    rounds = [
        {name: [common.timed(run, audio) for audio in recordings] for name, run in systems.items()}
        for _ in range(args.rounds)
    ]
    rows = []
    for name in systems:
        by_time = sorted((each[name] for each in rounds), key=lambda x: sum(c.wall_s for c in x))
        costs = by_time[args.rounds // 2]
        errors = common.word_errors([clip.text for clip in clips], [cost.result for cost in costs])
        wall_s, cpu = sum(cost.wall_s for cost in costs), sum(cost.cpu_s for cost in costs) / audio_s
        rows.append([name, wall_s, wall_s / rows[0][1] if rows else 1, cpu, errors.percent, errors.total])
    caption = f"Files with word times: {audio_s:.0f} s, {errors.length} words, int8, threads: {args.threads}"
    headings = ["System", "seconds", "times Draftline's", "CPU s per audio s", "WER %", "errors"]
    common.print_table(f"{caption}.", headings, rows)
    if args.plot:
        draw(rows, caption, args.plot)


if __name__ == "__main__":
    main()
