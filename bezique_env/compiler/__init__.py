"""What is about Numba and the processor, and not about cards."""
