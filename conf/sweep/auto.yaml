# @package _global_
# AutoVAE: search for how many nodes each posterior/prior pair should get.
defaults:
  - override /hydra/sweeper: search

search:
  space: pairs
  pairs: [
    normal/normal, laplace/normal, logistic/normal, uniform/normal, gumbel/normal,
    exponential/normal, normal/laplace, laplace/laplace, logistic/laplace, exponential/laplace,
    cauchy/cauchy, uniform/cauchy, gumbel/gumbel,
  ]
  objective: bound  # or fid, kid, ssim
  # The bound that measures every trial. By default the one they train with; if the search varies
  # that, alpha 0 with 50 samples.
  alpha: null
  samples: null
  validation: 0.2
  trial_epochs: null  # a fifth of train.epochs
  finalists: 3  # the best trials, trained again at full length beside the baseline
  seeds: 3  # for the winner and the baseline
