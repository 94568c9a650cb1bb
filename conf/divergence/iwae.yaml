# The importance-weighted bound.
name: iwae
alpha: 0
samples: 50
gradient_samples: 5  # back-propagate this many, chosen without bias; null for all
dreg: false  # doubly reparameterised gradients
