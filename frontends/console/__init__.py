"""What the commands share: flags, messages, the screen and tables."""
