defaults:
  - using
  - _self_
  - override hydra/help: using
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

input: ???  # a directory of images, one image, or a .npy or .npz array
key: null  # which array of a .npz
output: ???  # .csv, .npy or .npz
samples: 100  # importance samples for each example
seed: 0
