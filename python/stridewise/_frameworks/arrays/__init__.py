"""What the functions of NumPy's interface mean, in whichever library offers them.

An adapter makes a `Call` of each, and gets its result's shadow from `result`, or the finding for
its error from `explain`. The site must be being recorded. A function that is not known is taken to
keep the sizes that its result shares with its arguments.
"""

from stridewise._frameworks.arrays.calls import Call, operator_name
from stridewise._frameworks.arrays.failures import explain
from stridewise._frameworks.arrays.results import result

__all__ = ["Call", "explain", "operator_name", "result"]
