"""CTC prefix beam search, ranked by the verifier."""
