# @package _global_
# The continuous Bernoulli VAE (Loaiza-Ganem and Cunningham).
defaults:
  - override /likelihood: continuous_bernoulli
