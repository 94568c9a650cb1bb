# @package _global_
# The mixture that AutoVAE's authors found at alpha 0.5. sweep=auto searches for yours.
defaults:
  - override /divergence: renyi

pairs: logistic/normal:10+laplace/normal:6+laplace/laplace:4
