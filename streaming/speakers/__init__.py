"""Who is speaking, on one microphone."""
