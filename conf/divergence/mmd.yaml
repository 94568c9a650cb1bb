# InfoVAE: the maximum mean discrepancy between the aggregate posterior and the prior.
name: mmd
samples: 1
beta: 1  # the weight of each example's KL
weight: 1000  # the weight of the squared discrepancy
group_size: 250  # examples from which it is estimated
