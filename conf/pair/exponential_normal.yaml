# @package _global_
defaults:
  - override /posterior: exponential
  - override /prior: normal
