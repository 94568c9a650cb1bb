"""The library under the command: fitting a model, using it, and saving and loading it."""
