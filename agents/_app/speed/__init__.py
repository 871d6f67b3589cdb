"""How fast the project runs on this machine. docs/results.md gives the method."""
