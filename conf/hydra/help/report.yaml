app_name: autovae report
template: |
  autovae report compares finished runs. It never trains.

  Examples
    autovae report                                     whatever is in outputs/
    autovae report table=table6 output=table6.tex      or .md, .csv, .html
    autovae report format=html                         one page, with figures and searches
    autovae report format=html include_examples=true   with your own images too
    autovae report input=[mine,theirs.csv] +where.dataset=mnist

  Settings
  $CONFIG
