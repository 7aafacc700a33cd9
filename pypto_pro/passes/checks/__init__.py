"""Checks of one function. Each yields diagnostics and changes nothing."""
