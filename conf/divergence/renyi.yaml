# The variational Renyi bound (AutoVAE, eq. 7), for any alpha.
name: renyi
alpha: 0.5
samples: 50
gradient_samples: 5  # back-propagate this many, chosen without bias; null for all
dreg: false  # doubly reparameterised gradients
