# @package _global_
# Row (f) of AutoVAE's Table VI.
defaults:
  - override /likelihood: beta
  - override /divergence: kl
