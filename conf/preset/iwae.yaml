# @package _global_
# The importance-weighted autoencoder (Burda et al.), with AutoVAE's networks.
defaults:
  - override /divergence: iwae
