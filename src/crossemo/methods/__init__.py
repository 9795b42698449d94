"""Arrays to labels: scikit-learn estimators that may adapt to a target."""
