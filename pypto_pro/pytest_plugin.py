"""The `--pypto-target` option."""
