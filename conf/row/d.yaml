# @package _global_
# Row (d) of AutoVAE's Table VI.
defaults:
  - override /likelihood: normal
  - override /divergence: kl
