# @package _global_
defaults:
  - override /posterior: normal
  - override /prior: normal
