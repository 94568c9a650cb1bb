# The same masks, handled as in the Student-t paper: the encoder sees only the mean-filled image.
defaults:
  - ising
  - _self_

encoder_sees_mask: false
correct_residuals: false
