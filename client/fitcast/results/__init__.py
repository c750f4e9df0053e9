"""What calls return: typed, immutable values, each read from its message."""
