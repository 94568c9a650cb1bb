name: optuna
best_params:
  train.lr: 0.001
  normal/normal: 0
  laplace/normal: 0
  cauchy/cauchy: 2
best_value: -7.775818521326238
