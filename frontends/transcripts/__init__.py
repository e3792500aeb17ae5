"""Transcripts: as objects, as minutes, as subtitles and as JSON."""
