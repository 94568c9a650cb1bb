# @package _global_
# The Student-t paper's Table 1, VAE-G.
defaults:
  - override /dataset: fashion_mnist
  - override /posterior: normal
  - override /prior: normal

model: {encoder: [1453], latent: 44, decoder: [702], activation: tanh}
train: {lr: 1e-3, batch_size: 500, epochs: 200, validation: 0.2}
