"""Many runs from one command: grids, and the AutoVAE search."""
