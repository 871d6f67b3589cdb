"""Moved to `bezique_env.compiler.intrinsics`."""

from bezique_env.compiler.intrinsics import bit_count, lowest_bit, overlay, scratch

__all__ = ["bit_count", "lowest_bit", "overlay", "scratch"]
