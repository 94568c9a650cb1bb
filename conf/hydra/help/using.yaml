app_name: autovae
template: |
  These subcommands apply a trained model. Outputs keep the input's order and file names.

  Examples
    autovae sample run=<id> n=64 output=samples.png
    autovae encode run=<id> input=photos output=latents.csv
    autovae decode run=<id> input=latents.csv output=decoded_images
    autovae reconstruct run=<id> input=photos output=copies
    autovae score run=<id> input=table.npy output=scores.csv     outliers score low
    autovae impute run=<id> input=table.npy output=imputed.npy   NaN or transparent is missing

  Settings
  $CONFIG
