"""Parakeet CTC, a FastConformer that drafts in subwords."""
