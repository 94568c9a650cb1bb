"""The one VAE: encoder, latent layer, decoder and likelihood."""
