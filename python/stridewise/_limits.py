"""finfo and iinfo."""

from stridewise import _core

# The bits of the fraction, the exponent of the smallest normal number, and the largest number.
_FLOATS = {
    _core.float8_e4m3fn: (3, -6, 448.0),
    _core.float8_e5m2: (2, -14, 57344.0),
    _core.float16: (10, -14, 65504.0),
    _core.bfloat16: (7, -126, (2 - 2**-7) * 2.0**127),
    _core.float32: (23, -126, (2 - 2**-23) * 2.0**127),
    _core.float64: (52, -1022, (2 - 2**-52) * 2.0**1023),
}
_PARTS = {_core.complex64: _core.float32, _core.complex128: _core.float64}


class _Limits:
    _shown: tuple[str, ...]

    def __init__(self, type: _core.dtype) -> None:
        self.bits = 8 * type.itemsize
        self.dtype = str(type).removeprefix("torch.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and self.dtype == other.dtype

    def __repr__(self) -> str:
        values = [(name, getattr(self, name)) for name in self._shown]
        fields = [f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in values]
        return f"{self.__class__.__name__}({', '.join(fields)})"


class finfo(_Limits):
    """The limits of a floating-point dtype, or of the parts of a complex one."""

    _shown = "resolution", "min", "max", "eps", "smallest_normal", "tiny", "dtype"

    def __init__(self, type: _core.dtype = _core.float32) -> None:
        type = _PARTS.get(type, type)
        if type not in _FLOATS:
            raise TypeError(f"finfo() takes a floating-point dtype, not {type!r}: see iinfo()")
        super().__init__(type)
        fraction_bits, exponent, self.max = _FLOATS[type]
        self.min = -self.max
        self.eps = 2.0**-fraction_bits
        self.tiny = self.smallest_normal = 2.0**exponent
        self.resolution = 10.0 ** (1 - len(str(2**fraction_bits)))


class iinfo(_Limits):
    """The limits of an integer dtype."""

    _shown = "min", "max", "dtype"

    def __init__(self, type: _core.dtype) -> None:
        if not isinstance(type, _core.dtype) or type in (_core.bool, *_FLOATS, *_PARTS):
            raise TypeError(f"iinfo() takes an integer dtype, not {type!r}: see finfo()")
        super().__init__(type)
        self.min = -(2 ** (self.bits - 1)) if type.is_signed else 0
        self.max = self.min + 2**self.bits - 1
