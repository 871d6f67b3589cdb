"""Many games at once: `GameArray`, `Batch`, rewards, and `rollout`, the one play loop."""
