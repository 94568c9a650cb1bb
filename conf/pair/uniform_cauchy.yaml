# @package _global_
defaults:
  - override /posterior: uniform
  - override /prior: cauchy
