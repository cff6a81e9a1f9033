"""scikit-learn estimators over the tree engine."""
