"""Events as text, subtitles and JSON."""
