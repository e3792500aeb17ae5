"""Every sound in a file is read, or its loss is reported with its time."""

import io
import os
import random
import subprocess

import numpy as np
import pytest
import soundfile

from draftline import AudioError, read_audio
from draftline.frontends.audio.files import AudioFile
from draftline.streaming.segments.inlet import Inlet
from draftline.streaming.segments.spikes import SpikeFilter
from tests.cli.sample import RATE, SAMPLE, heard, likeness, save, speech
from tests.support import program, shared

CLEAN = speech()
FIRST, SECOND = speech(0, 1), speech(3, 4)
RECIPES = {
    "flac": "a.flac",
    "mp3": "a.mp3",
    "variable mp3": "v.mp3 -q:a 4",
    "vorbis": "a.ogg",
    "opus": "a.opus -compression_level 0",
    "webm": "a.webm -compression_level 0",
    "browser webm": "b.webm -live 1 -cluster_time_limit 1000 -compression_level 0",
    "aac": "a.aac",
    "m4a": "a.m4a -movflags faststart",
    "wav": "a.wav",
    "rf64": "r.wav -rf64 always",
}


class Pipe(io.RawIOBase):
    """It hands bytes over in pieces of any size."""

    def __init__(self, data):
        self._data, self._sizes = io.BytesIO(data), random.Random(0)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._data.readinto(memoryview(buffer)[: self._sizes.choice([1, 3, 500, 9000])])


SOURCES = pytest.mark.parametrize("source", [io.BytesIO, Pipe])


def run_ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-nostdin", "-v", "error", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoded")
    outputs = {kind: (folder / recipe.split()[0], recipe.split()[1:]) for kind, recipe in RECIPES.items()}
    run_ffmpeg("-i", SAMPLE, *(part for path, options in outputs.values() for part in (*options, path)))
    return {kind: path.read_bytes() for kind, (path, _) in outputs.items()}


def wav(samples, rate=RATE, subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format="WAV")
    return bytearray(file.getvalue())


def found_at_s(part, samples):
    """Where `part` is in `samples`."""
    size = 2**20
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(part, size).conj()).argmax() / RATE


@SOURCES
@pytest.mark.parametrize("kind", RECIPES)
def test_recordings_joined_end_to_end_are_all_read(encoded, kind, source):
    samples, damage = heard(source(encoded[kind] * 2))
    assert len(samples) == pytest.approx(2 * len(CLEAN), abs=0.3 * RATE)
    assert damage is None


@SOURCES
@pytest.mark.parametrize("size", [None, 0, 1000, 0xFFFF_FFFF])
def test_joined_wavs_may_differ_and_misstate_their_sizes(source, size):
    first = wav(FIRST)
    if size is not None:
        first[40:44] = size.to_bytes(4, "little")
    samples, damage = heard(source(first + wav(np.stack([SECOND] * 2, 1), subtype="FLOAT")))
    np.testing.assert_allclose(samples, np.concatenate([FIRST, SECOND]), atol=1e-4)
    assert damage is None


@SOURCES
@pytest.mark.parametrize("tag", [b"LIST\x05\x40\0\0" + b"x" * 0x4005 + b"\0", b"TAG" + b"x" * 125], ids=len)
def test_a_wavs_tags_and_padding_are_not_audio(source, tag):
    odd = wav(FIRST[:-1], subtype="PCM_U8")
    samples, damage = heard(source((odd + tag) * 2))
    assert (len(samples), damage) == (2 * len(FIRST) - 2, None)


@SOURCES
def test_an_empty_wav_and_another_format_may_follow_a_wav(encoded, source):
    samples, damage = heard(source(wav(FIRST[:0]) + wav(FIRST) + wav(FIRST[:0]) + encoded["flac"]))
    np.testing.assert_allclose(samples, np.concatenate([FIRST, CLEAN]), atol=1e-4)
    assert damage is None


def test_a_picture_between_two_mp3_files_is_not_damage(encoded):
    picture = b"ID3\3\0\0\0\2\0\0" + random.Random(0).randbytes(2**15)
    samples, damage = heard(io.BytesIO(encoded["mp3"] + picture + encoded["mp3"]))
    assert len(samples) == pytest.approx(2 * len(CLEAN), abs=0.3 * RATE)
    assert damage is None


@pytest.mark.parametrize(("source", "filling"), [(io.BytesIO, bytes), (Pipe, random.Random(0).randbytes)])
@pytest.mark.parametrize("kind", [kind for kind in RECIPES if kind not in ("wav", "rf64")])
def test_a_hole_is_reported_with_its_time_and_later_times_stay_right(encoded, kind, source, filling):
    data = bytearray(encoded[kind])
    fifth = len(data) // 5
    data[2 * fifth : 3 * fifth] = filling(fifth)
    samples, damage = heard(source(data))
    start_s, end_s = (float(word) for word in damage.split() if word[0].isdigit())
    assert "damaged" in damage
    assert 4.5 < start_s < 6.5 < 8 < end_s < 10.5
    # With no timestamps and no count of the frames, only the average bit rate tells how long the hole is.
    guessed = kind == "aac" or (kind, source) == ("variable mp3", Pipe)
    assert found_at_s(SECOND, samples) == pytest.approx(12, abs=0.5 if guessed else 0.08)


@pytest.mark.parametrize("kind", ["flac", "variable mp3", "opus", "webm"])
def test_later_times_stay_right_where_bytes_were_cut_out(encoded, kind):
    fifth = len(encoded[kind]) // 5
    samples, damage = heard(io.BytesIO(encoded[kind][: 2 * fifth] + encoded[kind][3 * fifth :]))
    assert "damaged" in damage
    assert found_at_s(SECOND, samples) == pytest.approx(12, abs=0.08)


@pytest.mark.parametrize("kind", RECIPES)
def test_truncation_is_noticed_on_a_pipe(encoded, kind):
    assert "truncated" in heard(Pipe(encoded[kind][: len(encoded[kind]) * 3 // 5]))[1]


@pytest.mark.parametrize(("kind", "mark"), [("opus", b"OggS"), ("browser webm", b"\x1f\x43\xb6\x75")])
def test_a_live_sender_may_stop_between_packets(encoded, kind, mark):
    assert heard(Pipe(encoded[kind][: encoded[kind].rindex(mark)]))[1] is None


@SOURCES
@pytest.mark.parametrize("name", ["call.webm", "call.opus"])
def test_a_pause_that_a_call_recorder_left_out_is_no_damage(ffmpeg, name, source):
    pause = ("-af", "asetpts='PTS+gte(T,8)*5/TB'", "-compression_level", "0")
    samples, damage = heard(source(ffmpeg(name, *pause).read_bytes()))
    assert found_at_s(SECOND, samples) == pytest.approx(17, abs=0.05)
    assert damage is None


def test_amrs_silence_frames_are_silence():
    data = shared("failing-inputs/voice-note.amr").read_bytes()
    samples, damage = heard(io.BytesIO(data))
    assert (len(samples), damage) == (124 * 320, None)
    assert "damaged" in heard(io.BytesIO(data[:1000] + bytes(640) + data[1640:]))[1]


def test_read_audio_warns_of_what_is_missing(encoded):
    with pytest.warns(UserWarning, match="truncated"):
        read_audio(io.BytesIO(encoded["flac"][:100_000]))


def test_a_pipe_that_claims_it_can_seek_is_read_whole(tmp_path):
    class WindowsPipe(io.FileIO):
        def seekable(self):
            return True

        def seek(self, *_):
            return 0

        tell = seek

    with subprocess.Popen(["cat", SAMPLE], stdout=subprocess.PIPE) as cat:
        samples, damage = heard(io.BufferedReader(WindowsPipe(os.dup(cat.stdout.fileno()))))
    np.testing.assert_array_equal(samples, CLEAN)
    assert damage is None


@pytest.mark.parametrize("wild", [1e5, -30.0, 1e38, np.nan, np.inf])
def test_wild_samples_are_taken_out_of_a_file(wild):
    samples = FIRST.copy()
    samples[[0, 9000, 9001, 20_000]] = wild
    assert likeness(heard(io.BytesIO(wav(samples, subtype="FLOAT")))[0], FIRST) > 0.999


@pytest.mark.parametrize("scale", [1, 2**15, 2**31])
def test_the_spike_filter_keeps_any_scale_whatever_the_blocks(scale):
    whole = FIRST * np.float32(scale)
    whole[30_000] = 1e4 * scale
    pieces = np.split(whole.copy(), np.sort(np.random.default_rng(0).integers(0, len(whole), 300)))
    SpikeFilter(RATE).mend(whole)
    spikes = SpikeFilter(RATE)
    for piece in pieces:
        spikes.mend(piece)
    np.testing.assert_array_equal(np.concatenate(pieces), whole)
    assert likeness(whole / scale, FIRST) > 0.999


def test_a_session_is_spared_a_wild_sample_too():
    inlet = Inlet(RATE, RATE)
    inlet.put([0.1, 1e5, -0.2])
    np.testing.assert_allclose(inlet.take(1)[0], [0.1, 0.1, -0.2])


def with_tracks(folder, tracks, *options, name="tracks.mkv"):
    inputs = [part for at, track in enumerate(tracks) for part in ("-i", save(folder / f"{at}.wav", track))]
    maps = [part for at in range(len(tracks)) for part in ("-map", at)]
    run_ffmpeg(*inputs, *maps, "-c:a", "flac", *options, folder / name)
    return folder / name


def later(samples, seconds):
    return np.pad(samples, (round(seconds * RATE), 0))


@SOURCES
def test_every_track_is_heard_whatever_its_length_and_format(tmp_path, source):
    path = with_tracks(tmp_path, [FIRST, later(SECOND, 40)], "-ar:a:1", "8000", "-ac:a:0", "2")
    samples, damage = heard(source(path.read_bytes()))
    assert likeness(samples, FIRST) > 0.99
    assert likeness(samples[40 * RATE :], SECOND) > 0.9
    assert (len(samples), damage) == (pytest.approx(40 * RATE + len(SECOND), abs=2), None)


@pytest.mark.parametrize(("gain", "lags_s"), [(1, (0, 0.3)), (-0.5, (0.02, 0)), (-1, (0, 0))])
def test_a_copy_of_a_track_is_heard_once(tmp_path, gain, lags_s):
    samples, _ = heard(with_tracks(tmp_path, [later(CLEAN, lags_s[0]), gain * later(CLEAN, lags_s[1])]))
    assert likeness(samples) > 0.99
    assert samples.std() > 0.7 * CLEAN.std()


def test_a_translation_is_left_out_unless_it_is_asked_for(tmp_path):
    tags = ["-metadata:s:a:0", "language=eng", "-metadata:s:a:1", "language=deu"]
    path = with_tracks(tmp_path, [FIRST, SECOND, FIRST * 0], *tags)
    with AudioFile(path, "film") as audio:
        assert audio.choice == "film: heard sound track(s) 1, 3 of 3; left out 2, a translation (deu)"
        assert likeness(np.concatenate(list(audio.blocks())), FIRST) > 0.99
    with AudioFile(path, tracks=[2, 1]) as audio:
        tracks = np.concatenate(list(audio.track_blocks()))
    assert min(likeness(tracks[:, 0], SECOND), likeness(tracks[:, 1], FIRST)) > 0.99
    with pytest.raises(AudioError, match="no track 4"):
        AudioFile(path, tracks=[4])
