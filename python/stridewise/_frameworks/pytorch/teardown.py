"""Letting a long graph be freed without overflowing the stack.

PyTorch frees a graph in a loop, but it recurses at each node that Python has ever seen, and the
recorder sees most. So a sample of the nodes hold their edges a second time, and let those go in a
loop of ours. Nothing lives longer for it, since a node holds its edges to its end anyway.
"""

import threading
from typing import Any

_KEY = "stridewise.edges"


class _ThreadState(threading.local):
    waiting: list[Any] | None = None
    """The edges that are yet to be let go, while the loop runs."""


class _Edges:
    __slots__ = ("edges",)
    state = _ThreadState()  # A global may be gone when the interpreter exits.

    def __init__(self, edges: Any) -> None:
        self.edges = edges

    def __del__(self) -> None:
        if self.state.waiting is not None:
            self.state.waiting.append(self.edges)
            return
        waiting = self.state.waiting = [self.edges]
        self.edges = None
        try:
            while waiting:
                waiting.pop()
        finally:
            self.state.waiting = None


def hold_edges(node: Any) -> None:
    node.metadata[_KEY] = _Edges(node.next_functions)
