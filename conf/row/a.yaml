# @package _global_
# Row (a) of AutoVAE's Table VI.
defaults:
  - override /likelihood: mse
  - override /divergence: kl
