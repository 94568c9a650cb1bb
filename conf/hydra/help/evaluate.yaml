app_name: autovae evaluate
template: |
  autovae evaluate scores a trained run without training it again, and updates its row.

  Examples
    autovae evaluate run=outputs/runs/<id>                  FID and KID, the quick way
    autovae evaluate run=<id> metrics=paper                 as in the literature
    autovae evaluate run=<id> metrics.samples=5000 force=true

  Settings
  $CONFIG
