name: multivariate_t
