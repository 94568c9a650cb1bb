# @package _global_
defaults:
  - override /posterior: cauchy
  - override /prior: cauchy
