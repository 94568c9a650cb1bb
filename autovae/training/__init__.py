"""One training loop for every design."""
