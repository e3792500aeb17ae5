"""whisper_streaming on the CPU, and a server for it.

Its own server takes one TCP client at a time. This one gives each WebSocket a processor on a shared model,
and speaks enough of Deepgram's protocol for `draftline bench`. As there, a step takes all the audio waiting.
"""

import argparse
import io
import json
import queue
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from types import ModuleType
from unittest import mock

import common
import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

SETTINGS = {
    "defaults": "beam 5",
    "greedy": "greedy, voice controller",
    "fastest": "greedy, voice controller, no fallback",
}
"""Without the fallback to higher temperatures it costs least, but may repeat itself and so fail a run."""
STEP_S = 1.0


class Peer:
    def __init__(self, checkout, model, setting):
        sys.path.insert(0, checkout)
        # It imports librosa only to read files.
        if "librosa" not in sys.modules and not find_spec("librosa"):
            sys.modules["librosa"] = ModuleType("librosa")
        import whisper_online

        self._module, self._tuned = whisper_online, setting != "defaults"
        # Its loader is written for CUDA. The CPU line in its comments is int8, as this model is.
        with mock.patch.object(whisper_online.FasterWhisperASR, "load_model", return_value=model):
            self._asr = whisper_online.FasterWhisperASR("en")
        if self._tuned:
            self._asr.model = _Greedy(model, {"temperature": 0} if setting == "fastest" else {})
        self._opening = threading.Lock()
        # The voice controller wants short blocks, and keeps to the step itself.
        self.block = common.PACKET if self._tuned else round(STEP_S * common.RATE)

    def open(self):
        if not self._tuned:
            return self._module.OnlineASRProcessor(self._asr)
        import torch
        from silero_vad import load_silero_vad

        torch.set_num_threads(1)
        # The detector that it would download, as ONNX: torch no longer loads TorchScript.
        detector = load_silero_vad(onnx=True)
        with self._opening, mock.patch("torch.hub.load", return_value=(detector, None)):
            return self._module.VACOnlineASRProcessor(STEP_S, self._asr, logfile=io.StringIO())

    def transcribe(self, samples):
        processor, texts = self.open(), []
        for block in common.blocks(samples, self.block):
            processor.insert_audio_chunk(block)
            texts.append(_step(processor)[2])
        return "".join(texts) + processor.finish()[2]

    def converse(self, socket):
        processor, inbox = self.open(), queue.SimpleQueue()
        inner = getattr(processor, "online", processor)
        # Its results time only whole phrases, though it has the time of each word.
        phrase = inner.to_flush
        inner.to_flush = lambda words: (*phrase(words), words)

        def receive():
            with suppress(ConnectionClosed):
                while isinstance(message := socket.recv(), bytes):
                    inbox.put(common.floats(np.frombuffer(message, "<i2")))
            inbox.put(None)

        def send(is_final, result):
            *_, text, timed = result
            words = [{"word": word, "start": start, "end": end} for start, end, word in timed]
            channel = {"alternatives": [{"transcript": text, "words": words}]}
            socket.send(json.dumps({"type": "Results", "is_final": is_final, "channel": channel}))

        def commit(result):
            if result[2]:
                send(True, result)

        threading.Thread(target=receive, daemon=True).start()
        waiting, shown = 0, ""
        with suppress(ConnectionClosed):
            while (block := inbox.get()) is not None:
                processor.insert_audio_chunk(block)
                waiting += len(block)
                ended = getattr(processor, "is_currently_final", False)
                if ended and processor.current_online_chunk_buffer_size > STEP_S * common.RATE:
                    # After a slow step it would drop the audio that has queued, to its own cost.
                    commit(inner.process_iter())
                if ended or (waiting >= self.block and inbox.empty()):
                    waiting = 0
                    commit(_step(processor))
                    rest = inner.to_flush(inner.transcript_buffer.complete())
                    if rest[2] != shown:
                        send(False, rest)
                        shown = rest[2]
            if waiting:
                commit(_step(processor))
            commit(processor.finish())


def _step(processor):
    ended = getattr(processor, "is_currently_final", False)
    result = processor.process_iter()
    if ended:
        # It would write an utterance's unconfirmed words again at the end of the stream, to its own cost.
        processor.online.init()
    return result


class _Greedy:
    def __init__(self, model, options):
        self._model = model
        self._options = {"beam_size": 1, "best_of": 1, **options}

    def transcribe(self, audio, **keywords):
        return self._model.transcribe(audio, **keywords | self._options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--checkout", "--ct2", "--host"):
        parser.add_argument(flag, required=True)
    for flag in ("--port", "--threads"):
        parser.add_argument(flag, type=int, required=True)
    parser.add_argument("--setting", choices=SETTINGS, required=True)
    args = parser.parse_args()
    peer = Peer(args.checkout, common.faster_whisper(args.ct2, 1, workers=args.threads), args.setting)
    with serve(peer.converse, args.host, args.port, compression=None, ping_interval=None) as server:
        server.serve_forever()
