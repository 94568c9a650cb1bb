name: omniglot
size: 28  # as in the VAE literature; null keeps 105 x 105
