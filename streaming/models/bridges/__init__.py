"""Between a drafter's labels and another network's tokens."""
