"""Length-preserving correction: copy the draft where it is confident, and search only where it is not.

After Wu et al., "Accelerating End-to-End ASR via Semi-Autoregressive Speculative Decoding" (2026).
"""

from draftline.streaming.decoders.sasd.search import SasdSearch

__all__ = ["SasdSearch"]
