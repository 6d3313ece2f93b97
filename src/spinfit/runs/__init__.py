"""Run folders: what a job was asked, what it found, and the arrays that it learned."""

from spinfit.runs.folder import FORMAT_VERSION, RunFolder

__all__ = ["FORMAT_VERSION", "RunFolder"]
