"""Faces for people. Each consumes the stream, and holds no agent logic."""
