# @package _global_
# Row (b) of AutoVAE's Table VI.
defaults:
  - override /likelihood: bernoulli
  - override /divergence: kl
