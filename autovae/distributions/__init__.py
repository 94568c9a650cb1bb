"""Latent families, the divergences between them, and likelihoods, as functions of tensors."""
