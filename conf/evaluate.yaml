defaults:
  - execution
  - _self_
  - metrics: quick
  - override hydra/sweeper: basic
  - override hydra/help: evaluate
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run: ???  # a run's directory, or its id in output_dir
