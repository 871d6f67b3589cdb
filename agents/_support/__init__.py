"""What the features share, and users never import."""
