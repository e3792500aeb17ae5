"""A named voice, from a recording of it."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from draftline.streaming.errors import AudioError
from draftline.streaming.models.campplus.network import MAX_S, RATE, CamPlusPlus
from draftline.streaming.runtime.tasks import run_alone
from draftline.streaming.runtime.threads import Team
from draftline.streaming.segments.inlet import Inlet
from draftline.streaming.segments.voice import WINDOW_S, VoiceDetector
from draftline.streaming.speakers.heard import Heard, hear
from draftline.streaming.speakers.pieces import Piece

MIN_SPEECH_S = 1.0
MAX_RECORDING_S = 30.0
"""Of a longer recording, only this much is used."""


def hear_recording(network: CamPlusPlus, name: str, samples: ArrayLike, sample_rate: int) -> Heard:
    inlet = Inlet(sample_rate, RATE)
    inlet.put(samples)
    inlet.signal("end")
    audio, window = inlet.take(MAX_RECORDING_S)[0], round(WINDOW_S * RATE)
    windows = audio[: len(audio) // window * window].reshape(-1, window)
    speech = (windows[np.array(VoiceDetector()(windows)) > 0.5] if len(windows) else windows).ravel()
    seconds = len(speech) / RATE
    if seconds < MIN_SPEECH_S:
        raise AudioError(
            f"the recording of {name!r} has {seconds:.1f} s of speech in its first {MAX_RECORDING_S:g} s: "
            f"a voice needs at least {MIN_SPEECH_S:g} s, and five are better"
        )
    edges = np.linspace(0, seconds, int(seconds // MAX_S) + 2).tolist()
    pieces = [Piece(0, start, end, 0.0, end - start) for start, end in pairwise(edges)]
    return Team(1).run(lambda: run_alone(hear(network, pieces, speech, RATE, 0.0)))
