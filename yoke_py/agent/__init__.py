"""Assembles turns from settings. Every face starts its turns here, and so does the library."""
