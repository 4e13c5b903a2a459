# SETTING is the continuous similarity: 1 for a known variance, 2 for each cluster's own.
source("common.R")
library(ppmSuite)
fit <- timed(gaussian_ppmx(
  data$y, data[covariates], meanModel = 1, cohesion = 1, M = 1, similarity_function = 1,
  consim = as.integer(setting), simParms = c(0, 1, 0.1, 1, 2, 0.1, 1),
  draws = sweeps, burn = warmup, thin = thin
))
save_labels(fit$Si)
