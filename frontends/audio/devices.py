"""The inputs that can be captured: PortAudio's devices, and PulseAudio's or PipeWire's sources."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from types import ModuleType

from draftline.streaming.errors import AudioError

MONITOR = "monitor"
PULSE_DEVICE = "pulse"
"""ALSA's bridge to PulseAudio and PipeWire. PortAudio reaches their sources only through it."""


@dataclass(frozen=True, slots=True)
class Device:
    index: int
    name: str
    sample_rate: int
    channels: int
    is_default: bool = False
    pulse_source: str | None = None


def load_portaudio() -> ModuleType:
    try:
        import sounddevice
    except OSError as error:
        raise AudioError(
            "capturing audio needs the PortAudio library: run `sudo apt install libportaudio2` on Debian or "
            "Ubuntu, or `sudo dnf install portaudio` on Fedora"
        ) from error
    module: ModuleType = sounddevice
    return module


def input_devices() -> list[Device]:
    portaudio = load_portaudio()
    default = portaudio.default.device[0]
    devices = [
        Device(
            d["index"],
            d["name"],
            round(d["default_samplerate"]),
            d["max_input_channels"],
            d["index"] == default,
        )
        for d in portaudio.query_devices()
        if d["max_input_channels"]
    ]
    if not devices:
        raise AudioError(
            "no audio input was found: plug in a microphone and let this terminal use it. In a container or "
            "over SSH, pipe audio into `draftline transcribe --partials -`"
        )
    bridge = next((device for device in devices if device.name == PULSE_DEVICE), None)
    return devices + (_pulse_sources(bridge) if bridge else [])


def choose_device(wanted: str | None) -> Device:
    """By number, by name or a part of one, `monitor` for what the speakers play, or else the default."""
    devices = input_devices()
    if wanted is None:
        return next((device for device in devices if device.is_default), devices[0])
    if wanted.isdecimal():
        matches = [d for d in devices if d.index == int(wanted) and not d.pulse_source]
    else:
        name = f"{_pactl('get-default-sink').strip()}.monitor" if wanted == MONITOR else wanted
        matches = [d for d in devices if d.name == name] or [
            d for d in devices if wanted.casefold() in d.name.casefold()
        ]
    if not matches and wanted == MONITOR:
        raise AudioError(
            "there is no monitor input: it needs PulseAudio or PipeWire, `pactl` and ALSA's pulse plug-in. "
            "On macOS or Windows, choose a loopback device such as BlackHole or Stereo Mix"
        )
    if not matches:
        raise AudioError(f"no audio input matches {wanted!r}: see `draftline listen --list-devices`")
    # Windows lists one microphone under each of its audio interfaces.
    if len({device.name for device in matches}) > 1:
        raise AudioError(f"{wanted!r} matches several inputs: {', '.join(device.name for device in matches)}")
    return matches[0]


def _pulse_sources(bridge: Device) -> list[Device]:
    sources = []
    for line in _pactl("list", "short", "sources").splitlines():
        _, name, _, specification, *_ = line.split("\t")
        _, channels, rate = specification.split()  # such as "s16le 2ch 48000Hz"
        shape = int(rate.removesuffix("Hz")), int(channels.removesuffix("ch"))
        sources.append(Device(bridge.index, name, *shape, pulse_source=name))
    return sources


def _pactl(*arguments: str) -> str:
    """The program's output, or nothing where it is missing or fails."""
    if not shutil.which("pactl"):
        return ""
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(["pactl", *arguments], capture_output=True, text=True, env=environment).stdout
