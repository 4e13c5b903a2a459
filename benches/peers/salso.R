# Arguments: DRAWS.bin ROWS LOSS RUNS. Prints the CPU seconds, then the estimate.
given <- commandArgs(trailingOnly = TRUE)
suppressPackageStartupMessages(library(salso))
draws <- matrix(readBin(given[1], "integer", file.size(given[1]) / 4), ncol = as.integer(given[2]), byrow = TRUE)
set.seed(1)
loss <- if (given[3] == "vi") VI() else binder()
time <- system.time(estimate <- salso(draws, loss = loss, nRuns = as.integer(given[4]), nCores = 1))
cat(time[["user.self"]] + time[["sys.self"]], as.integer(estimate))
