"""Turns Python source into IR."""
