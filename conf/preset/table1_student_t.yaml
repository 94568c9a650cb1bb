# @package _global_
# The Student-t paper's Table 1, VAE-St.
defaults:
  - override /dataset: fashion_mnist
  - override /posterior: multivariate_t
  - override /prior: multivariate_t

model: {encoder: [1419], latent: 42, decoder: [759], activation: relu}
train: {lr: 1e-4, batch_size: 500, epochs: 150, validation: 0.2}
df: {prior: shared}
