"""Each family on a GPU, against float32 on the CPU. They skip where there is none, in CI too."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from draftline import Recognizer
from draftline.streaming.models.parakeet.drafter import Parakeet
from draftline.streaming.models.wav2vec2.drafter import Wav2Vec2
from draftline.streaming.runtime.nn.runtime import Runtime
from tests.granite import tiny
from tests.library.small import live, save_parakeet, save_wav2vec2, whole
from tests.library.speech import SAMPLE, finals, recognise, stream, text
from tests.support import read_audio, shared
from tests.wenet.helpers import utterances

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def on_both(make, precision):
    return make(precision="float32", device="cpu"), make(precision=precision, device="cuda")


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.005), ("auto", 0.1)])
@pytest.mark.parametrize(("save", "drafter"), [(save_parakeet, Parakeet), (save_wav2vec2, Wav2Vec2)])
def test_a_drafter_gives_the_same_frames_from_several_threads(tmp_path, save, drafter, precision, tolerance):
    save(tmp_path)
    cpu, gpu = on_both(lambda **runtime: drafter(str(tmp_path), Runtime.choose(**runtime)), precision)
    speech = read_audio(SAMPLE)
    jobs = [(whole, speech[:length]) for length in (2000, 41_000, 40_000, 200_000)]
    jobs += [(live, speech[start:][:90_000]) for start in (0, 50_000, 100_000)]

    @torch.inference_mode()
    def run(job):
        return job[0](gpu, job[1])

    with ThreadPoolExecutor(4) as pool:
        for (draft, samples), frames in zip(jobs, pool.map(run, jobs), strict=True):
            expected = draft(cpu, samples)
            assert (frames - expected).abs().mean() < tolerance * expected.std()


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_whisper_writes_the_same_words_at_the_same_times(precision):
    def load(**runtime):
        return Recognizer.load("openai/whisper-tiny", drafter="none", **runtime)

    cpu, gpu = (finals(stream(each, read_audio(SAMPLE), 3200)) for each in on_both(load, precision))
    assert "latest numbers" in text(gpu) == text(cpu)
    times = [[word.start for final in events for word in final.words] for events in (cpu, gpu)]
    assert times[1] == pytest.approx(times[0], abs=0.05)


@pytest.mark.parametrize("decoder", ["sasd", "rescore", "ssd", "attention"])
def test_wenet_writes_the_same_text(decoder):
    pair = on_both(lambda **runtime: Recognizer.load(shared("wenet-fixture/trained"), **runtime), "auto")
    cpu, gpu = (
        [text(recognise(each, row["samples"], decoder=decoder)) for row in utterances()[:20]] for each in pair
    )
    assert all(cpu) and sum(map(str.__ne__, cpu, gpu, strict=True)) <= 1


def test_granite_writes_the_same_text(tmp_path):
    tiny.save(tmp_path)
    pair = on_both(lambda **runtime: Recognizer.load(tmp_path, **runtime), "float32")
    cpu, gpu = ([text(recognise(each, c, **tiny.WHOLE, **tiny.STRICT)) for c in tiny.CLIPS] for each in pair)
    assert any(cpu) and gpu == cpu
    assert text(recognise(Recognizer.load(tmp_path, device="cuda"), tiny.CLIPS[2], **tiny.WHOLE))
