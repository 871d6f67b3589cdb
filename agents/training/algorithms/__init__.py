"""The built-in algorithms. Each is one file, written as a user would write their own."""
