"""Findings, the lines that they blame, and their text. This package imports no framework."""
