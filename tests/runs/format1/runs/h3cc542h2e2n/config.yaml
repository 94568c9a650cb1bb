dataset:
  name: sample
  size: 7
likelihood:
  name: beta
  concentration_floor: 0.01
  concentration_cap: 100.0
  margin: 0.001953125
pairs: multivariate_t/multivariate_t:2+exponential/normal:1+uniform/uniform:1+cauchy/cauchy:1
latent:
  scale_floor: 0.001
  initial_scale: 0.1
  scale_cap: 10.0
  loc_cap: 20.0
  compress_tails: true
divergence:
  name: iwae
  alpha: 0.0
  samples: 10
  beta: 1.0
  gradient_samples: 5
model:
  name: mlp
  encoder:
  - 8
  decoder:
  - 8
  activation: relu
train:
  epochs: 2
  batch_size: 500
  lr: 0.001
  clip_norm: 10.0
  precision: auto
  validation: 0.1
seed: 0
df:
  prior: learned
  floor: 2.1
  initial: 10.0
  cap: 200.0
mask:
  name: ising
  rate: 0.78
  seed: 0
  encoder_sees_mask: true
  correct_residuals: true
  extra_rate: 0.1
