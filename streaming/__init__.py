"""Streaming speech recognition: samples in, events out."""
