name: continuous_bernoulli
logit_bound: 15.94  # where torch.distributions clamps in float32
