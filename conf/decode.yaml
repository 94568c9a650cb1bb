defaults:
  - using
  - _self_
  - override hydra/help: using
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

input: ???  # latents as encode writes them: .csv, .npy or .npz
key: null  # which array of a .npz
output: ???  # a directory, one image grid, .npy, .npz or .csv
