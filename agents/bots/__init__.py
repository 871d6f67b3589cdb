"""The hand-written baselines. Each is compiled, plays every preset and sees only a view."""
