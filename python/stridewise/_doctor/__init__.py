"""Watching a whole program, with its workers and ranks. This package imports no framework."""
