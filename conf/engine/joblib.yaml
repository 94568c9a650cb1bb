# @package _global_
# Several jobs at once on this machine. Its cores and GPUs are shared out among them.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: -1  # one for each core; on GPUs, set a few for each card
    batch_size: 1
