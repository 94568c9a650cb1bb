"""Evaluation of a trained model from seeded noise: bounds, image metrics and imputation."""
