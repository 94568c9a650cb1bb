# @package _global_
# Generalised VI (Knoblauch et al.), with Renyi's divergence to the prior.
defaults:
  - override /divergence: gvi
