# For a laptop. These scores rank runs, but do not compare with published ones.
network: inception_tv
weights: null  # a local copy of the network's weights
samples: null  # generated images: 2,048, or as many as the reference split has if that is fewer
reference: test
precision: auto
likelihood_samples: null  # importance samples for a test log-likelihood, usually 5000
likelihood_examples: null  # on only so many test examples
