# @package _global_
# A control for Table 2: VAE-St's network and training, with VAE-G's latent layer.
defaults:
  - table2_student_t
  - _self_

posterior: {name: normal}
prior: {name: normal}
