"""Reference learners: scikit-learn estimators that see public files only."""
