# Gibbs VI: the posterior approximates prior x exp(-loss / temperature), for any likelihood's loss.
name: gibbs
alpha: 1
samples: 1
temperature: 0.5
