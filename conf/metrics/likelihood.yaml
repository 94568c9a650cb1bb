# The literature's test log-likelihood, and no FID or KID.
defaults:
  - bounds
  - _self_

likelihood_samples: 5000
