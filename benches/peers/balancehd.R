# Usage: Rscript balancehd.R CHECKOUT FILE ROWS. FILE holds doubles by column: the covariates, the
# treatment and the outcome. Prints the seconds, the estimate and its standard error.
suppressMessages({library(glmnet); library(quadprog)})
arguments <- commandArgs(trailingOnly = TRUE)
for (script in list.files(file.path(arguments[1], "R"), full.names = TRUE)) source(script)
data <- matrix(readBin(arguments[2], "double", file.size(arguments[2]) / 8), as.integer(arguments[3]))
width <- ncol(data)

estimate <- function(x, y, w) {
  residualBalance.ate(x, y, w, target.pop = 1, estimate.se = TRUE, optimizer = "quadprog",
                      bound.gamma = FALSE)
}
set.seed(0)
# Loading and compiling are not timed.
for (pass in 1:2) estimate(matrix(rnorm(400), 100), rnorm(100), rep(0:1, 50))
x <- data[, 1:(width - 2)]
seconds <- c()
while (sum(seconds) < 0.6) {
  seconds <- c(seconds, system.time(found <- estimate(x, data[, width], data[, width - 1]))[3])
}
cat(min(seconds), found)
