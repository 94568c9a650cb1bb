# @package _global_
defaults:
  - override /posterior: logistic
  - override /prior: normal
