"""Data sets, from their files to one tensor for each split."""
