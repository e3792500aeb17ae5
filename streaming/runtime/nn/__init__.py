"""The parts that every network is built from."""
