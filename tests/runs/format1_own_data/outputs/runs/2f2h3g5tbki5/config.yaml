dataset:
  name: custom
likelihood:
  name: bernoulli
pairs: normal/normal:2
latent:
  scale_floor: 0.001
  initial_scale: 0.1
  scale_cap: 10.0
  loc_cap: 20.0
  compress_tails: true
divergence:
  name: kl
  alpha: 1.0
  samples: 1
  beta: 1.0
model:
  name: mlp
  encoder:
  - 8
  decoder:
  - 8
  activation: relu
train:
  epochs: 4
  batch_size: 32
  lr: 0.001
  clip_norm: 10.0
  precision: float32
  validation: 0.1
  patience: 1000
seed: 0
