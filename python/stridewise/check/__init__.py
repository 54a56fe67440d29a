"""Checking a model's shapes and memory before it runs, with no data.

python -m stridewise.check model.py:Net --input B,3,224,224
"""

from stridewise.check._inputs import Value
from stridewise.check._summary import Summary, summary

__all__ = ["Summary", "Value", "summary"]
