"""watch() and no_copies(). The machinery is in _doctor, which is imported only when it is used."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from os import PathLike
    from types import TracebackType
    from typing import Any, Self


class Report:
    """What a watch has seen. It can be read during its `with` block as well as afterwards."""

    def __init__(
        self,
        ignore: Iterable[str] = (),
        forbids_hidden_copies: bool = False,
        check_indices: bool = False,
        keep_compiled: bool = False,
    ) -> None:
        from stridewise._doctor.session import Session

        self._session = Session(
            ignore, forbids_hidden_copies, check_indices, keeps_compiled=keep_compiled
        )

    def __enter__(self) -> Self:
        self._session.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._session.stop(error, "the block") and not self._session.forbids_hidden_copies:
            self._session.show()

    @property
    def findings(self) -> list[dict[str, Any]]:
        """Errors, then warnings, then notes, each with the keys of an exception's `finding`."""
        return list(self._session.data()["findings"])

    @property
    def copies(self) -> list[dict[str, Any]]:
        """The ledger, most bytes first: site, calls, bytes, reason, hidden, and what else is known.

        That may be seconds, share of the time of tensor operations, cause, since and fixes.
        """
        return list(self._session.data()["copies"])

    @property
    def peak_bytes(self) -> int:
        """The most memory that the tensors made under the watch took at once."""
        return int(self._session.data()["peak_bytes"])

    @property
    def memory_by_kind(self) -> dict[str, int]:
        """The peak in parameters, gradients, optimizer_state, activations, buffers and other."""
        return dict(self._fullest_process()["by_kind"])

    @property
    def memory_by_line(self) -> list[dict[str, Any]]:
        """What was alive at the peak, most bytes first: site, kind, device, bytes and tensors."""
        return list(self._fullest_process()["by_line"])

    def _fullest_process(self) -> Any:
        return max(self._session.data()["memory"], key=lambda each: max(each["samples"]))

    def save_json(self, path: str | PathLike[str]) -> None:
        """Write the report as JSON."""
        self._session.save("json", path)

    def save_html(self, path: str | PathLike[str]) -> None:
        """Write the report as one self-contained page."""
        self._session.save("html", path)

    def __repr__(self) -> str:
        return self._session.render("text").rstrip("\n")

    def _repr_html_(self) -> str:
        import html

        page = html.escape(self._session.render("html"))
        return f'<iframe srcdoc="{page}" style="width:100%;height:32em;border:0"></iframe>'


def watch(
    *, ignore: Iterable[str] = (), check_indices: bool = False, keep_compiled: bool = False
) -> Report:
    """Watch Stridewise's and PyTorch's tensors for the length of a `with` block.

    The report lists copies by line, and what is silently wrong, but for the kinds in `ignore`. If
    the block raises an error that involves a tensor, the report explains it on stderr.
    `check_indices` checks indices before each lookup, which waits for the device. Code under
    torch.compile runs eagerly in the block, so that it is watched, unless `keep_compiled`.
    """
    return Report(ignore, check_indices=check_indices, keep_compiled=keep_compiled)


def no_copies() -> Report:
    """Make a hidden copy raise RuntimeError, on this thread, for the length of a `with` block.

    A hidden copy is one inside reshape, contiguous, to or matmul, as opposed to one asked for with
    clone or copy_. It works for Stridewise's tensors and for PyTorch's.
    """
    return Report(forbids_hidden_copies=True)
