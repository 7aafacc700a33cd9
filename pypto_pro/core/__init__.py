"""The vocabulary that every layer shares: diagnostics and their kinds, dtypes, options, types and the chip."""
