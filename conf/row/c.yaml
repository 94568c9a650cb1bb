# @package _global_
# Row (c) of AutoVAE's Table VI.
defaults:
  - override /likelihood: mae
  - override /divergence: kl
