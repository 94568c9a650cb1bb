defaults:
  - using
  - _self_
  - override hydra/help: using
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

n: 64
output: samples.png  # one image grid, a directory, .npy, .npz or .csv
seed: 0
