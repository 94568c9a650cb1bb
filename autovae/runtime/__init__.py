"""Process-wide services: devices, compilation, files, progress, seeds and plugins."""
