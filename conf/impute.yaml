defaults:
  - using
  - _self_
  - override hydra/help: using
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

input: ???  # a directory of images, one image, or a .npy or .npz array
key: null  # which array of a .npz
output: ???  # a directory, one image grid, .npy, .npz or .csv
uncertainty: false  # also write each value's standard deviation, to <output>_uncertainty
draws: 0  # also write this many random imputations, to <output>_draw1 and so on
samples: 100  # importance samples for each example
seed: 0
