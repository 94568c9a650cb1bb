name: mlp
encoder: [400]  # hidden layers
decoder: [400]
activation: relu  # or tanh, elu, gelu, silu
