# @package _global_
# Row (g) of AutoVAE's Table VI.
defaults:
  - override /likelihood: bernoulli
  - override /divergence: iwae
