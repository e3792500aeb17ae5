"""Names and terms that a search should favour."""
