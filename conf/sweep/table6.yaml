# @package _global_
# The 91 fixed cells of AutoVAE's Table VI. Narrow it with row=b or pair=logistic_normal.
defaults:
  - override /dataset: mnist

hydra:
  sweeper:
    params:
      row: a,b,c,d,e,f,g
      pair: glob(*)
