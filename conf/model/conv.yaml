# Residual convolutional stages. Larger images get more of the coarsest, down to 8 x 8.
name: conv
encoder: [16, 32]  # channels, from fine to coarse
decoder: [32, 16]
hidden: 256  # the dense layer on either side of the latent one
activation: silu
