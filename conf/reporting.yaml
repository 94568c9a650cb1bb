# For the subcommands that read results.
output_dir: outputs
input: null  # an output directory or a results file, or a [list,of,them]; by default output_dir
published: null  # a directory of rows to show as well, such as outputs/paper
where: {}  # keep only some runs, as in +where.dataset=mnist +where.train.epochs=100
overwrite: false  # replace files that already exist in an output directory
include_examples: false  # show your own images (dataset=custom), and what a model makes of them

hydra:
  run:
    dir: .
  output_subdir: null
