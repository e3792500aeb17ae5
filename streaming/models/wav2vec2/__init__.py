"""wav2vec2, a drafter that spells in letters."""
