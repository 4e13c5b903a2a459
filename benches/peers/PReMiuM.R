# SETTING is the kind of variable selection: None, Continuous or BinaryCluster.
source("common.R")
suppressPackageStartupMessages(library(PReMiuM))
data[covariates] <- lapply(data[covariates], function(column) as.integer(column) - 1L)
stem <- file.path(tempdir(), "fit")
fit <- timed(profRegr(
  covNames = covariates, fixedEffectsNames = c("w1", "w2"), outcome = "y", data = data,
  yModel = "Bernoulli", xModel = "Discrete", varSelectType = setting,
  nSweeps = sweeps - warmup, nBurn = warmup, nFilter = thin, nProgress = sweeps, seed = seed, output = stem
))
save_labels(matrix(scan(paste0(stem, "_z.txt"), quiet = TRUE), ncol = nrow(data), byrow = TRUE))
