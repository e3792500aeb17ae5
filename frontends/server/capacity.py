"""How many live streams this model can serve on this machine."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.audio.files import read_audio
from draftline.streaming.assets import SPEECH

if TYPE_CHECKING:
    from draftline.streaming.engine import Engine
    from draftline.streaming.recognizer import Recognizer

BATCH = 2
PACKET_S = 0.32
BUDGET_S = 3.0
TRANSPORT_COST = 0.005
"""CPU seconds for the messages that carry a second of audio."""
UTILISATION = 0.75
"""With everybody speaking and partials uncorrected. Long unbroken speech costs more than this short clip."""


def measure_capacity(recognizer: Recognizer) -> int:
    """Recognise a few seconds of speech on every thread, which also warms the model up."""
    from draftline.streaming.engine import Engine

    # It lends no threads, so each one's own clock counts all of its work.
    engine = Engine(threads=1)
    speech, rate = read_audio(SPEECH)
    _work(recognizer, engine, speech[:rate], rate)
    threads, began = recognizer.threads, time.monotonic()
    with ThreadPoolExecutor(threads) as pool:
        runs = list(pool.map(lambda _: _work(recognizer, engine, speech, rate), range(threads)))
    cpu_s, audio_s = map(sum, zip(*runs, strict=True))
    # The interpreter lock or a CPU quota may keep many threads from all running. With one or two, a shortfall
    # is likelier to be another program that happens to be busy, which should not lower the capacity for good.
    cores = min(threads, max(2.0, cpu_s / (time.monotonic() - began)))
    return max(1, int(cores * UTILISATION / (cpu_s / audio_s + TRANSPORT_COST)))


def _work(recognizer: Recognizer, engine: Engine, speech: Samples, rate: int) -> tuple[float, float]:
    """The CPU seconds that a batch of live streams takes, and the audio seconds that it holds."""
    sessions = [recognizer.session(rate) for _ in range(BATCH)]
    began, packet = time.thread_time(), round(PACKET_S * rate)
    for first in range(0, len(speech), packet):
        last = first + packet >= len(speech) or time.thread_time() - began > BUDGET_S
        for session in sessions:
            session.push(speech[first : first + packet])
            if last:
                session.push_end()
        while any(session.ready for session in sessions):
            engine.step(sessions, correct_partials=False)
        if last:
            break
    for session in sessions:
        if session.error:
            raise session.error
    return time.thread_time() - began, sum(session.position_s for session in sessions)
