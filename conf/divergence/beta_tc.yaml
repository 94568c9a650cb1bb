# beta-TCVAE: the total correlation of the latent nodes counts beta times.
name: beta_tc
samples: 1
beta: 6
group_size: 250  # examples from which the aggregate posterior is estimated
