# VampPrior: a mixture of the posteriors of learned pseudo-inputs.
name: vamp
base: ${posterior.name}
pseudo_inputs: 500
