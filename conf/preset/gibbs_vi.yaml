# @package _global_
# A variational approximation of the Gibbs posterior (Alquier et al.).
defaults:
  - override /divergence: gibbs
