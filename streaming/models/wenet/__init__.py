"""WeNet's U2 and U2++ Conformers."""

from draftline.streaming.models.wenet.loader import load

__all__ = ["load"]
