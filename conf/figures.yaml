defaults:
  - reporting
  - _self_
  - override hydra/help: figures
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output: null  # a directory; by default, figures in output_dir
