"""When a speaker starts, and when it is the listener's turn."""
