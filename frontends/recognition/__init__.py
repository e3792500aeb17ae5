"""Streams and recordings, played through a recognizer."""
