"""A person against an agent: what the terminal and the browser share."""
