name: gumbel
