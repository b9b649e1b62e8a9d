"""The public, scikit-learn style interface."""
