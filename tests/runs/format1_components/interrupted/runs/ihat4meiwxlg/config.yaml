dataset:
  name: custom
likelihood:
  name: normal
  scale_floor: 0.1
  scale_cap: 2.0
pairs: student_t/student_t:2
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
  - 4
  decoder:
  - 4
  activation: relu
train:
  epochs: 3
  batch_size: 32
  lr: 0.001
  clip_norm: 10.0
  precision: float32
  validation: 0.1
  patience: 500
seed: 0
df:
  prior: shared
  floor: 2.1
  initial: 10.0
  cap: 200.0
