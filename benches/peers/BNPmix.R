# SETTING is the sampler: ICS, MAR or SLI. With its default `hyper = TRUE` it does not sample its stated model.
source("common.R")
suppressPackageStartupMessages(library(BNPmix))
fit <- timed(PYdensity(
  as.matrix(data), output = list(out_type = "CLUST"),
  mcmc = list(niter = sweeps, nburn = warmup, model = "LS", method = setting, hyper = FALSE, print_message = FALSE)
))
save_labels(fit$clust[seq(thin, nrow(fit$clust), by = thin), , drop = FALSE])
