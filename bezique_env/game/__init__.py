"""One game: `Game`, what a seat may see of it, set-up positions, and why a move is refused."""
