# @package _global_
# AutoVAE's Fig. 5: the bound at K = 50 against its order.
defaults:
  - override /dataset: mnist
  - override /divergence: renyi

hydra:
  sweeper:
    params:
      pair: normal_normal,logistic_normal,laplace_normal,laplace_laplace
      divergence.alpha: 0,0.5,1
