"""Tables and figures built from run records, without training or loading a model."""
