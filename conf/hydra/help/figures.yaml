app_name: autovae figures
template: |
  autovae figures draws the two papers' figures from finished runs, and names those it cannot.

  Examples
    autovae figures
    autovae figures input=other_outputs output=my_figures    add overwrite=true to draw them again

  Settings
  $CONFIG
