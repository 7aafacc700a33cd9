"""Finds out what this machine has for each target, and what to do about the rest."""
