# The beta-VAE objective: the KL counts beta times.
name: beta
alpha: 1
samples: 1
beta: 4
