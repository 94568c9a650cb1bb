# Free bits: a node's KL costs nothing extra until it exceeds a threshold.
name: free_bits
samples: 1
nats: 0.5  # the threshold for each node
group_size: 250  # examples over which a node's KL is averaged
