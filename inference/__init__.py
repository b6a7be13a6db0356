"""Starts, step methods and `sample`."""
