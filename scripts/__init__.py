"""What makes the shipped weights and beliefs. It is not installed."""
