name: student_t
