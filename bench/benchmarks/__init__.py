"""The asv suite. Larger is worse in every figure."""
