"""Self-speculative decoding, after Saon et al. (2026)."""
