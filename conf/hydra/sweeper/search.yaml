# An Optuna study. The settings have the names of those of Hydra's Optuna sweeper.
n_trials: 40  # the study's total, counting those of earlier commands
n_jobs: 1  # trials proposed and launched at once
storage: null  # SQLite in the search's directory; or postgresql+psycopg://user@host/database
study_name: null  # by default, a hash of the data, the settings and the axes
params: null  # further axes, as on the command line
