# @package _global_
# The Student-t paper's Table 2, VAE-G.
defaults:
  - override /dataset: fashion_mnist
  - override /posterior: normal
  - override /prior: normal
  - override /mask: ising_plain

model: {encoder: [905], latent: 24, decoder: [902], activation: relu}
train: {lr: 1e-3, batch_size: 500, epochs: 300, validation: 0.2}
