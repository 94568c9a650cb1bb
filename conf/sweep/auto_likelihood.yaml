# @package _global_
# Search the pairs and the likelihood. Bounds under different likelihoods do not compare.
defaults:
  - auto
  - _self_

search:
  objective: kid

hydra:
  sweeper:
    params:
      likelihood: bernoulli,continuous_bernoulli,mse,mae,normal,laplace,beta
