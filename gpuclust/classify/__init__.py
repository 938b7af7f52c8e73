"""Classifiers: discriminant analysis and nearest neighbours."""
