defaults:
  - execution
  - _self_
  - likelihood: bernoulli
  - dataset: sample  # after the likelihood, which it may choose
  - posterior: normal
  - prior: normal
  - divergence: kl
  - model: mlp
  - mask: none
  - metrics: quick
  - preset: null
  - pair: null
  - row: null
  - sweep: null
  - engine: null
  - override hydra/help: train
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
pairs: null  # such as logistic/normal:10+laplace/laplace:10; replaces posterior and prior

dataset:
  size: null  # resize images to this side, or to [height,width]
  binarise: false  # draw each pixel as 0 or 1, anew in every epoch

model:
  latent: null  # nodes: 20, or the total of pairs

# AutoVAE's protocol. Any of epochs, batch_size, validation and patience can be auto.
train:
  epochs: 100
  batch_size: 1000
  lr: 1e-3
  clip_norm: 10  # of the whole gradient; inf turns clipping off
  precision: auto  # of matrix products: bfloat16 where the hardware has it, else float32
  validation: 0  # the fraction of the training images to hold out, and to choose the best epoch on
  patience: null  # stop after this many epochs without a better one
  warmup: 0  # the fraction of the epochs over which the KL's weight rises to 1
  schedule: null  # or iwae: the rate falls tenfold in eight ever longer stages
  adam_eps: null  # 1e-8

latent:
  scale_floor: 1e-3
  initial_scale: 0.1  # a wide start lets Cauchy posteriors collapse
  scale_cap: 10
  loc_cap: 20
  compress_tails: true  # the decoder sees asinh(z) at nodes with a Cauchy posterior or prior

flow:  # posterior=iaf enables it
  steps: 0
  hidden: 256
  context: 32  # size of the context vector from the encoder

mixture:  # prior=mixture enables it
  components: 1

# Degrees of freedom, for student_t and multivariate_t nodes.
df:
  prior: learned  # or a number; or shared, the encoder's own, as in the Student-t paper
  floor: 2.1
  initial: 10
  cap: 200

compile: auto  # fuse the hot path with torch.compile if the run is long enough to repay it
cuda_graph: false  # replay each step as one CUDA graph; not yet tried on a GPU
checkpoint_seconds: 10
tensorboard: false  # write learning curves into the run's directory as it trains
published: null  # a directory of rows, such as outputs/paper; a sweep leaves out the runs that it has
