# The literature's FID and KID.
network: inception_fid
weights: null  # a local copy of the network's weights
samples: 50000
reference: train
precision: float32
likelihood_samples: null  # importance samples for a test log-likelihood, usually 5000
likelihood_examples: null  # on only so many test examples
