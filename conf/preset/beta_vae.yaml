# @package _global_
# The beta-VAE (Higgins et al.).
defaults:
  - override /divergence: beta
