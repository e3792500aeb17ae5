"""Resident memory over an hour of speech with no pause in it. Linux only.

python benchmarks/wenet_memory.py MODEL FOLDER_OF_16_KHZ_FLAC_FILES
"""

import itertools
import resource
import sys
from pathlib import Path

import soundfile

from draftline import Final, Recognizer

RATE = 16_000
REPORT_MINUTES = 10

if __name__ == "__main__":
    model, folder = sys.argv[1:]
    session = Recognizer.load(model, threads=1).session(endpointing=False)
    minutes = words = 0
    for file in itertools.cycle(sorted(Path(folder).glob("*.flac"))):
        for packet in soundfile.blocks(file, RATE // 2, dtype="float32"):
            words += sum(len(event.words) for event in session.feed(packet) if isinstance(event, Final))
        if session.position_s >= 60 * (minutes + REPORT_MINUTES):
            minutes += REPORT_MINUTES
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"{minutes} min: {words} words, {pages * resource.getpagesize() / 1e6:.0f} MB")
            if minutes >= 60:
                break
