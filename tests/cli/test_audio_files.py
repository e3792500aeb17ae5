import io
import subprocess
import tracemalloc

import numpy as np
import pytest

from draftline import AudioError
from draftline.frontends.audio.files import AudioFile, read_audio
from tests.cli.sample import RATE, SAMPLE, heard, likeness, save, speech

CLEAN = speech()
VIDEO = ("-f", "lavfi", "-i", "color=s=16x16:r=1:d=20")


def cut(path, share=0.6):
    data = path.read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    return path


@pytest.mark.parametrize("codec", ["u8", "s16le", "s24le", "s32le", "f32le", "f64le", "mulaw", "alaw"])
def test_every_wav_sample_format_has_the_same_level(ffmpeg, codec):
    samples, damage = heard(ffmpeg("a.wav", "-c:a", f"pcm_{codec}"))
    assert np.abs(samples - CLEAN).max() < 0.02
    assert damage is None


@pytest.mark.parametrize(
    "recipe",
    [
        "a.mp3 -ar 44100 -ac 2",
        "a.m4a",
        "a.opus -compression_level 0",
        "a.ogg",
        "a.aiff",
        "browser.webm -live 1 -ar 48000 -compression_level 0",
        "telephone.wav -ar 8000 -c:a pcm_mulaw",
        "surround.flac -af pan=5.1|FC=c0",
        "rear.wav -af pan=7.1|SL=c0",
        "会议:%d.flac",
    ],
)
def test_ordinary_files_give_the_original_sound(ffmpeg, recipe):
    samples, damage = heard(ffmpeg(*recipe.split()))
    assert likeness(samples) > 0.9
    assert len(samples) == pytest.approx(len(CLEAN), abs=0.05 * RATE)
    assert damage is None


def test_a_sound_track_that_starts_late_keeps_the_pictures_clock(ffmpeg):
    samples, damage = heard(ffmpeg("film.mkv", "-c:a", "flac", before=(*VIDEO, "-itsoffset", "2")))
    assert likeness(samples[2 * RATE :]) > 0.99
    assert damage is None


def test_a_picture_that_outlasts_its_sound_is_not_truncation(ffmpeg):
    samples, damage = heard(ffmpeg("film.mp4", before=VIDEO))
    assert likeness(samples) > 0.9
    assert damage is None


@pytest.mark.parametrize("gains", [(1, -1), (-0.8, 1), (0, 1), (1, 0), (1, -1, 1, -1)])
def test_no_wiring_cancels_the_voice(tmp_path, gains):
    hiss = np.random.default_rng(0).normal(0, 1e-4, (len(CLEAN), len(gains)))
    offsets = np.linspace(0.2, 0, len(gains))
    samples, _ = heard(save(tmp_path / "a.wav", CLEAN[:, None] * gains + hiss + offsets, "FLOAT"))
    assert likeness(samples[RATE:], CLEAN[RATE:]) > 0.99
    assert samples.std() > 0.45 * CLEAN.std()


def test_two_speakers_on_their_own_channels_are_both_kept(tmp_path):
    left, right = CLEAN, np.roll(CLEAN, 5 * RATE)
    samples, _ = heard(save(tmp_path / "a.wav", np.stack([left, right], axis=1)))
    assert likeness(samples, left + right) > 0.98


def test_rate_and_layout_may_change_part_of_the_way_through(ffmpeg, tmp_path):
    parts = [ffmpeg("1.mp3", "-ar", "8000"), ffmpeg("2.mp3", "-ar", "44100", "-ac", "2")]
    joined = tmp_path / "joined.mp3"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    samples, damage = heard(joined)
    second = samples[len(CLEAN) :]
    delay = np.argmax(np.correlate(second[: 2 * RATE], CLEAN[:RATE]))
    assert likeness(samples) > 0.9
    assert likeness(second[delay:]) > 0.9
    assert damage is None


@pytest.mark.parametrize(
    "recipe", ["a.wav", "a.flac", "a.mp3", "a.ogg", "a.mka", "a.m4a -movflags faststart"]
)
def test_a_truncated_file_gives_what_it_has_and_says_so(ffmpeg, recipe):
    path = cut(ffmpeg(*recipe.split()))
    samples, damage = heard(path)
    assert 7 < len(samples) / RATE < 10
    assert likeness(samples) > 0.9
    assert path.name in damage
    assert "truncated" in damage


@pytest.mark.parametrize("size", [0, 100_000, 0x7FFF_F000, 0xFFFF_FFFF])
def test_a_wav_whose_header_was_not_kept_up_to_date_is_read_to_its_end(tmp_path, size):
    data = bytearray(save(tmp_path / "a.wav", CLEAN).read_bytes())
    data[4:8] = data[40:44] = size.to_bytes(4, "little")
    samples, damage = heard(io.BytesIO(data))
    assert len(samples) == len(CLEAN)
    assert damage is None


@pytest.mark.parametrize("name", ["a.wav", "a.m4a", "a.mp3", "a.ogg", "a.flac"])
def test_a_pipe_is_read_like_a_file(ffmpeg, name):
    path = ffmpeg(name)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        samples, damage = heard(cat.stdout)
    assert likeness(samples) > 0.9
    assert len(samples) == pytest.approx(len(CLEAN), abs=0.05 * RATE)
    assert damage is None


def test_unusable_files_are_named_with_the_cause(ffmpeg, tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("Minutes of the meeting\n" * 50)
    causes = {
        tmp_path / "empty.wav": "empty",
        tmp_path / "notes.mp3": "not an audio file|no audio",
        tmp_path / "missing.wav": "No such file",
        save(tmp_path / "header.wav", CLEAN[:0]): "no audio",
        ffmpeg("silent.mp4", "-an", before=VIDEO): "no sound track",
        cut(ffmpeg("cut.m4a")): "cut off",
    }
    for path, cause in causes.items():
        with pytest.raises(AudioError, match=f"{path.name}: .*({cause})"):
            AudioFile(path)


def test_a_playlist_cannot_pull_in_another_file(tmp_path, monkeypatch):
    save(tmp_path / "private.wav", CLEAN)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AudioError):
        AudioFile(io.BytesIO(b"ffconcat version 1.0\nfile private.wav\n"))


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
def test_a_stretch_is_that_part_of_the_whole(ffmpeg, name):
    path = ffmpeg(name)
    whole, _ = read_audio(path)
    part, _ = read_audio(path, (8.25, 11.5))
    np.testing.assert_allclose(part, whole[round(8.25 * RATE) : round(11.5 * RATE)], atol=1e-3)


def test_memory_does_not_grow_with_length(ffmpeg):
    def peak(path):
        tracemalloc.start()
        with AudioFile(path) as audio:
            seconds = sum(map(len, audio.blocks())) / audio.sample_rate
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, size

    short_s, short = peak(SAMPLE)
    long_s, long = peak(ffmpeg("long.wav", before=("-stream_loop", "19")))
    assert long_s > 19 * short_s
    assert long < short + 500_000


def test_ctrl_c_during_a_read_from_a_pipe_is_not_swallowed():
    class Pipe(io.RawIOBase):
        data = io.BytesIO(SAMPLE.read_bytes()[:100_000])

        def readable(self):
            return True

        def readinto(self, buffer):
            if size := self.data.readinto(buffer):
                return size
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read_audio(Pipe())
