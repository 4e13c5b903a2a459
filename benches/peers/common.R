# Arguments: TABLE.csv OUT_PREFIX SWEEPS WARMUP THIN SEED [SETTING]. SWEEPS includes WARMUP.
given <- commandArgs(trailingOnly = TRUE)
data <- read.csv(given[1], stringsAsFactors = TRUE)
sweeps <- as.integer(given[3])
warmup <- as.integer(given[4])
thin <- as.integer(given[5])
seed <- as.integer(given[6])
setting <- given[7]
covariates <- grep("^x", names(data), value = TRUE)
set.seed(seed)

# Evaluates the fitting call and saves its CPU seconds.
timed <- function(call) {
  time <- system.time(value <- call)
  cat(time[["user.self"]] + time[["sys.self"]], file = paste0(given[2], ".seconds"))
  value
}

# Saves a matrix with a partition in each row.
save_labels <- function(labels) writeBin(as.integer(t(labels)), paste0(given[2], ".labels"))
