# @package _global_
# AutoVAE's example of a posterior unlike its prior.
defaults:
  - override /posterior: logistic
  - override /prior: normal
  - override /divergence: renyi
