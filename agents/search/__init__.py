"""Players that look ahead, in worlds sampled from their view alone."""

MOST_WORLDS = 100_000
