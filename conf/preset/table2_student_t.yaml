# @package _global_
# The Student-t paper's Table 2, VAE-St.
defaults:
  - override /dataset: fashion_mnist
  - override /posterior: multivariate_t
  - override /prior: multivariate_t
  - override /mask: ising_plain

model: {encoder: [1139, 463], latent: 37, decoder: [1308], activation: tanh}
train: {lr: 1e-3, batch_size: 4000, epochs: 300, validation: 0.2}
df: {prior: shared}
