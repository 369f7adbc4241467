"""The loop, and what stands beside it. Nothing here knows a vendor, a tool's name or stdio."""
