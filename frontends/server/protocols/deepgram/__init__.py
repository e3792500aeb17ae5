"""Deepgram's live and prerecorded APIs."""
