name: normal
