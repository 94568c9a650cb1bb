"""From a command line to typed settings, and from an error in it to one message."""

from autovae.config.composition.composer import compose_config
from autovae.config.composition.conversion import convert_run_settings, convert_settings

__all__ = ["compose_config", "convert_run_settings", "convert_settings"]
