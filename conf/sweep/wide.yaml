# @package _global_
# Past the paper: the pairs, with Student-t nodes, a flow, a mixture prior, warm-up and gradients.
defaults:
  - auto
  - _self_

search:
  space: wide
  pairs: [normal/normal, logistic/normal, normal/laplace, student_t/normal, student_t/student_t]
