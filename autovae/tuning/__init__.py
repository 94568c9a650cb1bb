"""Which design a search tries next, and which one it recommends."""
