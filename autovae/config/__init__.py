"""Typed settings, and their composition from overrides. The defaults are in `conf/`."""
