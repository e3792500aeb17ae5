"""The smallest streaming program: samples in, partials and finals out.

python demo/stream.py [RECORDING]
"""

import sys
from pathlib import Path

from draftline import Event, Final, Partial, Recognizer, read_audio

SAMPLE = Path(__file__).with_name("sample.flac")


def show(events: list[Event]) -> None:
    for event in events:
        if isinstance(event, Partial):
            print(f"    ... {event.corrected} [{event.draft}]")
        elif isinstance(event, Final):
            print(f"{event.start:6.2f}s {event.text}")


def main(recording: str | Path = SAMPLE) -> None:
    samples, rate = read_audio(recording)
    session = Recognizer.load().session(sample_rate=rate)
    block = rate // 10  # Any size gives the same finals.
    for first in range(0, len(samples), block):
        show(session.feed(samples[first : first + block]))
    show(session.finish())


if __name__ == "__main__":
    main(*sys.argv[1:])
