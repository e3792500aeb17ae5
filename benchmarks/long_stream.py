"""Resident memory over hours of one live stream: the manifests' recordings, again and again.

Nothing waits for a clock. It takes as long as the stream's CPU time, most of which is for partials.
"""

from itertools import chain, cycle

import common
import psutil

from draftline import Final, Recognizer
from draftline.frontends.console.flags import parse_option, split_assignment

REPORTS = 8


def report(session, manifests, hours):
    due_s = step_s = 3600 * hours / REPORTS
    words = 0
    for clip in chain.from_iterable(map(common.load_clips, cycle(manifests))):
        for block in common.blocks(clip.samples, common.RATE // 2):
            words += sum(len(event.words) for event in session.feed(block) if isinstance(event, Final))
            if session.position_s >= due_s:
                yield [round(due_s / 60), words, psutil.Process().memory_info().rss / 1e6]
                due_s += step_s
            if session.position_s >= 3600 * hours:
                return


def main():
    parser = common.arguments(__doc__, threads=1, peer=False)
    parser.add_argument("--hours", type=float, default=4, help="default: %(default)s")
    parser.add_argument("--model")
    parser.add_argument("--speaker-model", metavar="FILE")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a session option")
    args = parser.parse_args()
    options = {key: parse_option(key, value) for key, value in map(split_assignment, args.set)}
    recognizer = Recognizer.load(args.model, speaker_model=args.speaker_model, threads=args.threads)
    rows = report(recognizer.session(**options), args.manifests, args.hours)
    common.print_table("One live stream.", ["Minutes", "words", "MB"], rows)


if __name__ == "__main__":
    main()
