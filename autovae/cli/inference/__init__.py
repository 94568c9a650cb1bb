"""The subcommands that stream files through a trained model."""
