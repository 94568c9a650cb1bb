name: cauchy
