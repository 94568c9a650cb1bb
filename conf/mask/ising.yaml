# Blobs of hidden pixels, as in the Student-t paper.
name: ising
rate: 0.78  # the mean fraction of pixels hidden
seed: 0
encoder_sees_mask: true
correct_residuals: true  # impute with the covariance of the decoder's errors, up to 4,096 pixels
extra_rate: 0  # in training, hide this fraction of the observed pixels from the encoder too
