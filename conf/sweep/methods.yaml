# @package _global_
# Every method of AutoVAE's Table I, on one scale.
defaults:
  - override /dataset: mnist

metrics:
  likelihood_samples: 5000

hydra:
  sweeper:
    params:
      preset: >-
        vae,beta_vae,cb_vae,sparse_vae,iaf_vi,iwae,renyi_vae,gibbs_vi,generalised_vi,mismatched_vae,autovae
