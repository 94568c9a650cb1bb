# @package _global_
# A learned mixture, whose components are of any base family or those of `pairs`.
prior:
  base: normal
  name: ${prior.base}
mixture:
  components: 32
