"""Whisper, a verifier with an encoder of its own."""
