# `sparse_priors.py` runs this file: Rscript slab_peers.R PEER FOLDER N P ALPHA INCLUSION NOISE_SD CAP CHAINS DRAWS...
# It reads X and y from FOLDER/data, writes the coefficients' draws to FOLDER/draws, and prints the seconds taken.

arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
setwd(arguments[2])
numbers <- as.numeric(arguments[-(1:2)])
n <- numbers[1]
p <- numbers[2]
alpha <- numbers[3]
inclusion <- numbers[4]
noise_sd <- numbers[5]
cap <- numbers[6]
chains <- numbers[7]
lengths <- numbers[-(1:7)]

values <- matrix(readBin("data", "double", n * (p + 1)), n, byrow = TRUE)
X <- values[, 1:p]
y <- values[, p + 1]
suppressMessages(library(peer, character.only = TRUE))

# Its slab's variance is a multiple of the noise's, so the two priors agree at the typical noise sd.
boom <- function(draws, burn, seed) {
  prior <- SpikeSlabPriorDirect(
    coefficient.mean = rep(0, p + 1),
    coefficient.precision = diag(c(1e-6, rep(alpha * noise_sd^2, p))),
    prior.inclusion.probabilities = c(1, rep(inclusion, p)),
    prior.df = 1, sigma.guess = noise_sd
  )
  lm.spike(y ~ X, burn + draws, prior = prior, ping = 0, seed = seed)$beta[-(1:burn), -1]
}

# Very tight hyperpriors hold the slab and the inclusion fixed. BLRXy works from X'X, which suits tall data.
bglr <- function(draws, burn, seed) {
  set.seed(seed)
  tight <- 1e9
  term <- list(
    X = X, model = "BayesC", probIn = inclusion, counts = tight, df0 = tight, S0 = tight / alpha, saveEffects = TRUE
  )
  fit <- if (n > p) BLRXy else BGLR
  suppressMessages(fit(
    y, ETA = list(term), nIter = burn + draws, burnIn = burn, thin = 1, df0 = 1, S0 = noise_sd^2,
    saveAt = paste0(seed, "_"), verbose = FALSE
  ))
  readBinMat(paste0(seed, "_ETA_1_b.bin"))
}

chain <- list(BoomSpikeSlab = boom, BGLR = bglr)[[peer]]
for (draws in lengths) {
  took <- system.time(
    runs <- parallel::mclapply(1:chains, function(seed) chain(draws, draws / 10, seed), mc.cores = chains)
  )[["elapsed"]]
  if (4 * took > cap) break
}
writeBin(as.vector(t(do.call(rbind, runs))), "draws")
cat("\n", took, "\n")
