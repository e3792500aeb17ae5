"""Decoding with no drafter: the verifier writes, and its own attention times the words."""
