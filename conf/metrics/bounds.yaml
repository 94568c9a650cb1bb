# No FID or KID, so no feature network is loaded.
defaults:
  - quick
  - _self_

network: null
