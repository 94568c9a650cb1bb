# The ELBO, with the analytic KL.
name: kl
alpha: 1
samples: 1
dreg: false  # doubly reparameterised gradients
