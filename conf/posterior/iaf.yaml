# @package _global_
# An inverse autoregressive flow, over any base family or over `pairs`.
posterior:
  base: normal
  name: ${posterior.base}
flow:
  steps: 2
