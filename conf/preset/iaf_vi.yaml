# @package _global_
# An inverse autoregressive flow as the posterior (Kingma et al.).
defaults:
  - override /posterior: iaf
