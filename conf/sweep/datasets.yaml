# @package _global_
# One design on each of AutoVAE's eight data sets.
hydra:
  sweeper:
    params:
      dataset: mnist,kmnist,fashion_mnist,omniglot,cifar10,cifar100,svhn,stl10
