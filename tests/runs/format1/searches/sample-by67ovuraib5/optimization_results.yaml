name: optuna
best_params:
  normal/normal: 0
  laplace/normal: 3
  logistic/normal: 0
  uniform/normal: 0
  gumbel/normal: 0
  exponential/normal: 0
  normal/laplace: 0
  laplace/laplace: 0
  logistic/laplace: 0
  exponential/laplace: 0
  cauchy/cauchy: 0
  uniform/cauchy: 0
  gumbel/gumbel: 0
best_value: -37.78241593980789
