# @package _global_
# A control for Table 2: VAE-G's network and training, with VAE-St's latent layer.
defaults:
  - table2_gaussian
  - _self_

posterior: {name: multivariate_t}
prior: {name: multivariate_t}
df: {prior: shared}
