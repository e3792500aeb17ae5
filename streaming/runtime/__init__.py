"""Batching, threads, caches and the layers that networks are made of."""
