# @package _global_
defaults:
  - override /posterior: laplace
  - override /prior: normal
