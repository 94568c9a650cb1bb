"""The command line. Nothing here imports torch until a job needs it."""
