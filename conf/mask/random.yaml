# Each pixel is hidden independently.
defaults:
  - ising
  - _self_

name: random
