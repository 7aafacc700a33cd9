"""Tries bisheng and a device on the examples, and asks the device what the vendor's documents leave open."""
