"""The parts of double machine learning: folds, learners, scores and what follows from them."""
