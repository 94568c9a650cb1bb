# Every combination of the swept values. Finished runs are not launched again.
params: null
