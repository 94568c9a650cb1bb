# Only the data's own missing values. Data with missing values select this automatically.
defaults:
  - ising
  - _self_

name: given
rate: 0
extra_rate: 0.2
