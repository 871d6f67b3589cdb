"""What makes the shipped weights and beliefs, and fills the kernel cache. It is not installed."""
