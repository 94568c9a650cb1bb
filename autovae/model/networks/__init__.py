"""The deterministic networks on either side of the latent layer."""
