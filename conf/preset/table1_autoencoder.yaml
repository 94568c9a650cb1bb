# @package _global_
# A ceiling for Table 1's SSIM: VAE-St's network and training, with no KL to pay for.
defaults:
  - table1_student_t_swapped
  - _self_

divergence: {name: beta, beta: 0}
latent: {initial_scale: 2e-3}
