"""Explains the estimates of a program's launches, for `pypto-pro profile` and the review page."""
