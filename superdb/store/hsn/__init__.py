"""HSN's rows and classifiers."""
