# bernoulli for images and for tables of 0 and 1. For other tables, normal with these limits.
name: auto
scale_floor: 0.1  # in standard deviations of the feature
scale_cap: 2
