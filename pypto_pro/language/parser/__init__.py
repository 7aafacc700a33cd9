"""Holds the path from which upstream programs import the exception classes."""
