# @package _global_
# The variational Renyi bound (Li and Turner).
defaults:
  - override /divergence: renyi
