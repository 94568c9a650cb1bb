defaults:
  - reporting
  - _self_
  - override hydra/help: report
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

table: null  # table6, table1, table2, claims, methods or searches; by default a comparison of all runs
format: null  # terminal, markdown, latex, csv or html; by default, from output's ending
output: null
