# @package _global_
# The two models of the Student-t paper's Table 2.
hydra:
  sweeper:
    params:
      preset: table2_gaussian,table2_student_t
