"""From a flush to the text: Draftline, which has heard the utterance live, and faster-whisper, given it then.

The flush comes 0.2 s after the speech ends. faster-whisper is greedy, with no timestamps and no fallback.
Only utterances that Draftline still holds open count. About 5 s for each utterance.
"""

from itertools import islice

import common

from draftline import Recognizer
from draftline.frontends.bench.figures import percentile
from draftline.frontends.bench.tapes import FLUSH_AFTER_S


def ours(recognizer, audio):
    session = recognizer.session()
    *earlier, last = common.blocks(audio, common.PACKET)
    events = [event for block in earlier for event in session.feed(block)]
    # The last packet arrives with the flush, so its work is part of the wait.
    cost = common.timed(lambda: session.feed(last) + session.flush())
    return cost._replace(result=common.final_text(events + cost.result)), bool(common.final_text(cost.result))


def theirs(model, audio):
    segments, _ = model.transcribe(audio, language="en", beam_size=1, temperature=0, without_timestamps=True)
    return "".join(segment.text for segment in segments)


def main():
    parser = common.arguments(__doc__, threads=2, peer="openai/whisper-small")
    parser.add_argument("--limit", type=int, default=12, help="utterances from each manifest (default: 12)")
    args = parser.parse_args()
    clips = [clip for manifest in args.manifests for clip in islice(common.load_clips(manifest), args.limit)]
    recognizer = Recognizer.load(threads=args.threads)
    model = common.faster_whisper(args.ct2, args.threads)

    trials = []
    for clip in [clips[0], *clips]:
        audio = common.floats(clip.samples[: round((clip.speech_end_s + FLUSH_AFTER_S) * common.RATE)])
        cost, was_open = ours(recognizer, audio)
        trials.append((was_open, clip, (cost, common.timed(theirs, model, audio))))
    counted = [(clip, costs) for was_open, clip, costs in trials[1:] if was_open]

    rows = []
    for column, name in enumerate(("Draftline", "faster-whisper small, greedy")):
        costs = [pair[column] for _, pair in counted]
        p50, p95 = (percentile(sorted(1000 * cost.wall_s for cost in costs), rank) for rank in (50, 95))
        errors = common.word_errors([clip.text for clip, _ in counted], [cost.result for cost in costs])
        rows.append([name, p50, p95, p50 / rows[0][1] if rows else 1, errors.percent])
    mean_s = sum(clip.speech_end_s for clip, _ in counted) / len(counted)
    common.print_table(
        f"Flush to final: {len(counted)} utterances of {mean_s:.1f} s on average, threads: {args.threads}.",
        ["System", "p50 ms", "p95 ms", "p50, times Draftline's", "WER %"],
        rows,
    )


if __name__ == "__main__":
    main()
