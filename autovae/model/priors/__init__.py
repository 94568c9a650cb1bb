"""Priors p(z), one class for each option of `prior` that is more than a family."""
