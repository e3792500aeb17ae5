"""Recordings and microphones as blocks of samples."""
