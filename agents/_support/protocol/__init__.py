"""Bots in other languages: both ends of the JSON Lines that they speak."""
