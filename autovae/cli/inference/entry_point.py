"""The subcommands that apply a trained model."""

from omegaconf import DictConfig

from autovae.config.composition import convert_settings
from autovae.config.settings import InferenceSettings

SUBCOMMANDS = ("sample", "encode", "decode", "reconstruct", "score", "impute")


def run_inference_subcommand(subcommand: str, config: DictConfig) -> None:
    settings = convert_settings(InferenceSettings, config)
    from autovae.cli.inference.subcommands import execute_subcommand

    execute_subcommand(subcommand, settings)
