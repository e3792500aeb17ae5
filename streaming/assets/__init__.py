"""Files that ship with the code."""

from pathlib import Path

SPEECH = Path(__file__).with_name("calibration.wav")
"""Eight seconds of synthetic English, for whatever needs speech and has none at hand."""
