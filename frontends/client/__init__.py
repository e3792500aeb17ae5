"""The client of our own protocol."""
