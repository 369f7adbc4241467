"""Code per wire protocol, data per vendor."""
