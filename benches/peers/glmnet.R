# Usage: Rscript glmnet.R FOLDER path|cv TOLERANCE|default. The files are those of benches/linear.py.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
file <- function(name) file.path(arguments[1], name)
read <- function(name) readBin(file(name), "double", file.size(file(name)) / 8)

settings <- read("settings")
shape <- settings[1:2]
x <- if (file.exists(file("starts"))) {
  sparseMatrix(i = read("rows"), p = read("starts"), x = read("x"), dims = shape, index1 = FALSE)
} else {
  matrix(read("x"), shape[1])
}
y <- read("y")
alphas <- read("alphas")
folds <- read("folds") + 1
family <- if (settings[4] == 1) "binomial" else "gaussian"
tolerance <- if (arguments[3] == "default") 1e-7 else as.numeric(arguments[3])
glmnet.control(fdev = 0, devmax = 1)

solve <- function(method, ...) {
  method(x, y, family = family, alpha = settings[3], lambda = alphas, standardize = FALSE,
         thresh = tolerance, maxit = 1e7, ...)
}
cat("ready\n")
seconds <- c()
while (sum(seconds) < 0.5) {
  start <- Sys.time()
  fit <- if (arguments[2] == "cv") solve(cv.glmnet, foldid = folds)$glmnet.fit else solve(glmnet)
  seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(seconds), as.vector(as.matrix(coef(fit)))), file("result"))
