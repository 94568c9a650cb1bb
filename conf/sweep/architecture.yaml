# @package _global_
# The Student-t paper's random search: 1 to 3 layers a side, of 100 to 1,500 units, and these.
defaults:
  - auto
  - _self_

search:
  space: architecture

hydra:
  sweeper:
    params:
      model.latent: int(interval(10,64))
      model.activation: relu,tanh,elu
      train.lr: tag(log,interval(0.0001,0.003))
      train.batch_size: 100,250,500,1000,4000
