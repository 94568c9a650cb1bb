# Generalised VI: the expected log-likelihood, less another divergence to the prior.
name: gvi
kind: renyi  # or jeffreys, fisher, beta, gamma
alpha: 0.5  # the order of renyi, beta and gamma
beta: 1  # its weight
samples: 1
