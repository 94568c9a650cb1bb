# @package _global_
defaults:
  - override /posterior: gumbel
  - override /prior: gumbel
