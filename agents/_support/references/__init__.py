"""From what a user names to an object: parsing it, importing it, and knowing it again later."""
