"""Flags, variables and files to one value."""
