"""Convergence and model checks, from a result alone."""
