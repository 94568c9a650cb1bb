"""Training objectives, one class for each option of `divergence`."""
