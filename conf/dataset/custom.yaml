# @package _global_
# Your own data: a directory of images, or a .npy or .npz array of images or of feature vectors.
defaults:
  - override /likelihood: auto

dataset:
  name: custom
  path: ???
  size: null  # a side or [height,width]; by default one size up to 128 is kept, else at most 64
  channels: null  # first or last, where an array's shape leaves it open
  key: null  # which array of a .npz
  modality: null  # image or table, for an array such as (n, steps, features)
  value_range: null  # [black,white] as stored, to which images are clipped; by default it is fitted

train:
  epochs: auto
  batch_size: auto
  validation: auto
  patience: auto
