# @package _global_
# The one-layer model of Burda et al., on which most published MNIST log-likelihoods rest.
defaults:
  - override /dataset: mnist
  - override /divergence: iwae
  - override /metrics: likelihood

dataset: {binarise: true}
model: {encoder: [200, 200], latent: 50, decoder: [200, 200], activation: tanh}
divergence: {gradient_samples: null}
train: {epochs: 3280, batch_size: 20, schedule: iwae, adam_eps: 1e-4, clip_norm: .inf}
