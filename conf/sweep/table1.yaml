# @package _global_
# The two models of the Student-t paper's Table 1.
hydra:
  sweeper:
    params:
      preset: table1_gaussian,table1_student_t
