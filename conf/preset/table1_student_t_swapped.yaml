# @package _global_
# A control for Table 1: VAE-St's network and training, with VAE-G's latent layer.
defaults:
  - table1_student_t
  - _self_

posterior: {name: normal}
prior: {name: normal}
