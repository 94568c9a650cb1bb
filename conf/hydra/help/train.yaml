app_name: autovae
template: |
  autovae trains a variational autoencoder, scores it, and adds its row to outputs/results.csv.

  Examples
    autovae                                    one run on the embedded sample
    autovae dataset=mnist posterior=logistic prior=normal divergence=iwae
    autovae dataset=mnist pairs=logistic/normal:10+laplace/laplace:10
    autovae prior=vamp divergence=free_bits
    autovae -m posterior=normal,laplace seed=0,1,2
    autovae preset=table2_student_t            a model of the Student-t paper
    autovae sweep=table6                       every fixed cell of AutoVAE's Table VI
    autovae sweep=auto dataset=mnist           search for the best pair at each node
    autovae -m hydra/sweeper=optuna 'train.lr=interval(1e-4,1e-2)'
    autovae -cd outputs/runs/<id> -cn config   repeat a run; further overrides change it
    autovae dataset=custom dataset.path=photos your own images or array
    autovae report                             compare whatever is in outputs/
    autovae evaluate run=outputs/runs/<id> metrics=paper
    autovae sample run=<id>                    also encode, decode, reconstruct, score and impute

  Groups (choose with group=option)
  $APP_CONFIG_GROUPS
  Settings (change with key=value, as in train.epochs=10)
  $CONFIG
  Each subcommand has its own --help. --hydra-help lists Hydra's flags.
