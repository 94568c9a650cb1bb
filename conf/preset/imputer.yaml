# @package _global_
# The best imputer found on validation data, for the masks of the Student-t paper's Table 2.
defaults:
  - override /dataset: fashion_mnist
  - override /divergence: iwae
  - override /mask: ising

model: {encoder: [512, 256], decoder: [256, 512], activation: silu}
divergence: {samples: 5}
train: {lr: 2e-3, batch_size: 500, epochs: 45, validation: 0.2}
