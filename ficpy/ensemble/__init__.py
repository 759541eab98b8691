"""The default average: penalised submodels under exponential weights. Arrays only."""
