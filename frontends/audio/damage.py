"""What is missing from a recording, and when. FFmpeg mostly reads what is there and says nothing."""

from dataclasses import dataclass, field

import av

from draftline.frontends.audio.parts import Part

TOLERANCE_S = 0.5
SAME_HOLE_S = 1.5
MAX_LISTED_HOLES = 5


@dataclass(slots=True)
class Damage:
    """Times are on the clock of the audio that is handed on."""

    holes: list[tuple[float, float]] = field(default_factory=list)
    """The first few, and then the latest."""
    hole_count: int = 0
    faults: list[str] = field(default_factory=list)

    def hole(self, start_s: float, end_s: float) -> None:
        if self.holes and (last := self.holes[-1])[0] - SAME_HOLE_S < start_s < last[1] + SAME_HOLE_S:
            self.holes[-1] = (min(last[0], start_s), max(last[1], end_s))
        else:
            self.holes[MAX_LISTED_HOLES:] = [(start_s, end_s)]
            self.hole_count += 1

    def fault(self, clause: str) -> None:
        if len(self.faults) < MAX_LISTED_HOLES:
            self.faults.append(clause)

    def truncated(self, at_s: float) -> None:
        self.fault(f"the file is truncated: its audio breaks off at {at_s:.1f} s")

    def describe(self) -> str:
        """Empty if nothing is missing."""
        places = [
            f"from {start:.1f} s to {end:.1f} s" if end - start >= 0.15 else f"at {start:.1f} s"
            for start, end in self.holes[:MAX_LISTED_HOLES]
        ]
        if self.hole_count > len(places):
            places.append(f"and in {self.hole_count - len(places)} more place(s)")
        holes = [f"the file is damaged: its audio is missing {', '.join(places)}"] if places else []
        return "; ".join(holes + self.faults)


def format_name(part: Part) -> str:
    return part.container.format.name.split(",")[0]


def promised_s(part: Part, stream: av.AudioStream) -> float:
    """How long the header says the audio is, or 0. A duration guessed from the bit rate promises nothing."""
    if format_name(part) == "mp3" and (rate := stream.codec_context.sample_rate):
        # A frame of MPEG-2, which has the lower rates, is half as long.
        return part.findings.mp3_frames * (1152 if rate >= 32_000 else 576) / rate
    counted = format_name(part) in ("flac", "aiff", "mov")
    return (
        float(stream.duration * stream.time_base) if counted and stream.duration and stream.time_base else 0.0
    )
