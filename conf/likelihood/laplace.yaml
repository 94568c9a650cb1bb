name: laplace
scale_floor: 0.01  # without one, the density of a constant pixel has no bound
scale_cap: 1
