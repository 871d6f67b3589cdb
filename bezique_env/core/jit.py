"""Moved to `bezique_env.compiler.jit`."""

from bezique_env.compiler.jit import helper, kernel

__all__ = ["helper", "kernel"]
