# The recording has seconds and no tokens. This is the price that the benchmarks assume for them.
reward:
  usd_per_hour: 12
