# @package _global_
# Sparse coding as a VAE (Barello et al.): a linear decoder, with more nodes than 28 x 28 pixels.
# Add pair=cauchy_cauchy for its other prior.
defaults:
  - override /posterior: laplace
  - override /prior: laplace

model: {latent: 800, decoder: []}
