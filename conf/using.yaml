# For the subcommands that apply a trained model.
run: ???  # a run's id in output_dir, or the directory of a run or a saved model
output_dir: outputs
device: auto
plugins: null  # the directory of your own classes, if the run has any
overwrite: false  # replace files that already exist in an output directory

hydra:
  run:
    dir: .
  output_subdir: null
