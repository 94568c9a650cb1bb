# @package _global_
# One Slurm array task for each job. output_dir and data_dir must be on a shared file system.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    partition: null
    cpus_per_task: 4
    gpus_per_node: null
    mem_gb: 8
    timeout_min: 60
    max_num_timeout: 100  # a job that is pre-empted or out of time is queued again
    array_parallelism: 64
    submitit_folder: ${hydra.sweep.dir}/slurm/%j
