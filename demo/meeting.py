"""A meeting assistant's backend: participants stream at once, and one attributed, timed transcript comes out.

Each participant's audio arrives on its own thread, as it would from a call. One loop recognises all of them
in shared batches. Without arguments, two participants take turns with the sample recording.
"""

import argparse
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from draftline import DraftlineError, Final, Recognizer, Session, read_audio

SAMPLE = Path(__file__).with_name("sample.flac")
SAMPLE_TURN_S = 8.1
PACKET_S = 0.1


@dataclass(frozen=True, order=True)
class Line:
    start: float
    end: float
    speaker: str
    text: str

    def __str__(self) -> str:
        minutes, seconds = divmod(round(self.start, 1), 60)
        return f"[{minutes:02.0f}:{seconds:04.1f}] {self.speaker}: {self.text}"


class Meeting:
    """`join`, and pushing audio to the session that it returns, are safe from any thread."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._speakers: dict[Session, str] = {}
        self._lock = threading.Lock()
        self.lines: list[Line] = []

    def join(self, name: str, sample_rate: int, at_s: float) -> Session:
        # Starting the count at the moment of joining puts everyone's times on the meeting's clock.
        session = self._recognizer.session(
            sample_rate, start_sample=round(at_s * sample_rate), partials=False
        )
        with self._lock:
            self._speakers[session] = name
        return session

    @property
    def empty(self) -> bool:
        return not self._speakers

    def step(self) -> list[Line]:
        """Recognise what has arrived from everyone, in one batch, and return the new lines."""
        with self._lock:
            speakers = dict(self._speakers)
        if not any(session.ready for session in speakers):
            time.sleep(0.01)
        new = [
            Line(event.start, event.end, speakers[session], event.text)
            for session, events in self._recognizer.engine.step(list(speakers)).items()
            for event in events
            if isinstance(event, Final) and event.text
        ]
        for session, name in speakers.items():
            if session.error:
                print(f"{name}'s stream failed: {session.error}", file=sys.stderr)
            if session.finished:
                with self._lock:
                    del self._speakers[session]
        self.lines = sorted(self.lines + new)
        return new


def speak(meeting: Meeting, name: str, samples: NDArray[np.float32], rate: int, at_s: float) -> None:
    """Stand in for one participant's connection."""
    time.sleep(at_s)
    session = meeting.join(name, rate, at_s)
    packet = round(PACKET_S * rate)
    for first in range(0, len(samples), packet):
        time.sleep(PACKET_S)
        session.push(samples[first : first + packet])
    session.push_end()


def participant(argument: str) -> tuple[str, str]:
    name, path = argument.split("=", 1)
    return name, path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("participants", nargs="*", type=participant, metavar="NAME=RECORDING")
    if participants := parser.parse_args().participants:
        tracks = [(name, *read_audio(path), 0.0) for name, path in participants]
    else:
        samples, rate = read_audio(SAMPLE)
        turn = round(SAMPLE_TURN_S * rate)
        # The guest begins before the host has finished.
        tracks = [("Host", samples[:turn], rate, 0.0), ("Guest", samples[turn:], rate, SAMPLE_TURN_S - 2)]

    meeting = Meeting(Recognizer.load(hotwords=[name for name, _ in participants]))
    calls = [threading.Thread(target=speak, args=(meeting, *track), daemon=True) for track in tracks]
    for call in calls:
        call.start()
    while any(call.is_alive() for call in calls) or not meeting.empty:
        for line in meeting.step():
            print(f"live  {line}", file=sys.stderr)
    print(*meeting.lines, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except DraftlineError as error:
        sys.exit(str(error))
