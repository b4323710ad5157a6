"""scikit-learn estimators: short recipes over members, scores and consensus."""
