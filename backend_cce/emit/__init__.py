"""Writes a checked kernel as C++."""
