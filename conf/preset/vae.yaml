# @package _global_
# The standard VAE (Kingma and Welling).
defaults:
  - override /posterior: normal
  - override /prior: normal
  - override /divergence: kl
