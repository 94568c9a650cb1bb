# The largest importance weight. It is not a lower bound on the evidence.
name: vr_max
alpha: -.inf
samples: 50
gradient_samples: 1  # the others have no gradient
