"""Runs on disk: ids, directories, records, locks, `results.csv`, and the executor."""
