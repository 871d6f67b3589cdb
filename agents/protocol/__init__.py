"""Bots as processes: starting and ending them, and the JSON Lines that they speak."""
