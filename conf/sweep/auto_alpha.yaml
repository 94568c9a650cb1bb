# @package _global_
# Search the pairs and the order of the Renyi bound.
defaults:
  - auto
  - _self_

hydra:
  sweeper:
    params:
      divergence: renyi
      divergence.alpha: interval(0,1)
