# @package _global_
# 5,000 training and 1,000 test images of Fashion-MNIST, shipped in the package.
dataset:
  name: sample

# So few images need smaller batches to get enough steps.
train:
  epochs: 30
  batch_size: 100
