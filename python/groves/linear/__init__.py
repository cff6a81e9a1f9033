"""Ridge, lasso and elastic net, for numbers and for two classes."""
