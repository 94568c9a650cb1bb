name: beta
concentration_floor: 0.01
concentration_cap: 100  # without one, the density of a constant pixel has no bound
margin: 0.001953125  # half a grey level: the density is infinite at exactly 0 and 1
