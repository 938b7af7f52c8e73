"""Slow, obvious float64 answers, and the awkward inputs that they are compared on."""
