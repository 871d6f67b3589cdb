"""The `features` and `compact` encodings: a row of numbers for each action, and the table."""
