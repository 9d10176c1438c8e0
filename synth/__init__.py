"""Bead images with known truth."""
