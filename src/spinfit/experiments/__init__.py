"""Whole jobs: each takes what the user gave and writes a run folder."""
