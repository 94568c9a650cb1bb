# @package _global_
# Row (e) of AutoVAE's Table VI.
defaults:
  - override /likelihood: continuous_bernoulli
  - override /divergence: kl
