"""Cross-validation, the openness protocol, metrics, plots and the methods compared against."""
