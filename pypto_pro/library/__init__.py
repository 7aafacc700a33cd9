"""Functions that are written in the kernel language, and inlined like a user's own."""
