# Where and how work is done, for the subcommands that train or score. None of it is part of a run's id.
defaults:
  - override /hydra/sweeper: grid  # here, so that a named sweep can choose another

device: auto  # or cpu, cuda, cuda:1
output_dir: outputs
data_dir: null  # $AUTOVAE_DATA, else the user's cache directory
plugins: null  # a directory with families, likelihoods or networks of your own
force: false

hydra:
  # Runs keep their own directories, so Hydra needs no directory and no log file for a job.
  run:
    dir: .
  sweep:
    dir: ${output_dir}/sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: .
  output_subdir: null
