"""The stages that crop and resize. An image's last two dims are its height and its width."""

import math
import random

from stridewise import _core
from stridewise._core import Tensor
from stridewise.data._errors import provenance, refusal
from stridewise.data._samples import Field, Key, Sample, range_of, replaced
from stridewise.data._stages import RandomSource, Reader, Stage

Extent = tuple[int, int]
_SIDES = "height", "width"


class _ImageStage(Stage):
    """A stage that does the same to each of a sample's images."""

    def __init__(self, parent: Stage, code: str, keys: tuple[Key, ...] | None) -> None:
        super().__init__(code, parent.length)
        self.parent, self.keys = parent, keys

    def _images(self, sample: Sample) -> list[Field]:
        with self.working_on(sample.name):
            fields = sample.fields(self.keys)
        for field in fields:
            if len(shape := sample.shapes[field]) < 2 or 0 in shape[-2:]:
                message = f"{sample.name_of(field)}, of shape {shape}, is not an image"
                dim = None if len(shape) < 2 else shape.index(0, -2)
                because = "its last two dims must be its height and its width, each at least 1"
                cause = provenance(sample, field, dim)
                raise refusal(self, "size-mismatch", message, because, cause)
            self._check_channels_first(sample, field)
        return fields

    def _check_channels_first(self, sample: Sample, field: Field) -> None:
        """Pillow and OpenCV give (H, W, C), whose colours would be taken for a width."""
        shape = sample.shapes[field]
        if len(shape) == 3 and shape[2] in (1, 3, 4) and min(shape[:2]) > 4:
            message = f"{sample.name_of(field)}, of shape {shape}, has its channels last"
            because = "its last two dims must be its height and its width"
            method = "permute" if hasattr(sample.part(field), "permute") else "transpose"
            fix = f"map(lambda x: x.{method}(2, 0, 1)).{self.code}", "puts the channels first"
            cause = provenance(sample, field, 2)
            raise refusal(self, "size-mismatch", message, because, cause, [] if field else [fix])


class Crop(_ImageStage):
    def __init__(
        self,
        parent: Stage,
        code: str,
        size: Extent,
        keys: tuple[Key, ...] | None,
        rng: RandomSource | None,
    ) -> None:
        super().__init__(parent, code, keys)
        self.size, self.rng = size, rng

    def _check_room(self, sample: Sample, field: Field) -> None:
        shape = sample.shapes[field]
        side = next((s for s in (0, 1) if shape[s - 2] < self.size[s]), None)
        if side is None:
            return
        dim = len(shape) - 2 + side
        height, width = self.size
        message = f"cannot crop {height} x {width} from {sample.name_of(field)}, of shape {shape}"
        because = f"its {_SIDES[side]}, dim {dim}, is only {shape[dim]}"
        fix = f"resize({max(self.size)}).{self.code}", "first scales the shorter side to that"
        cause = provenance(sample, field, dim)
        raise refusal(self, "size-mismatch", message, because, cause, [fix])

    def _check_alike(self, sample: Sample, first: Field, field: Field) -> None:
        shape, model = sample.shapes[field], sample.shapes[first]
        if shape[-2:] != model[-2:]:
            dim = len(shape) - (2 if shape[-2] != model[-2] else 1)
            message = f"cannot crop {sample.name_of(field)} at the same place as [{first[0]!r}]"
            because = f"their shapes are {shape} and {model}, which differ in height or width"
            raise refusal(self, "size-mismatch", message, because, provenance(sample, field, dim))

    def _crop(self, sample: Sample, rng: random.Random | None) -> Sample:
        fields = self._images(sample)
        for field in fields:
            self._check_room(sample, field)
            self._check_alike(sample, fields[0], field)
        spare = (sample.shapes[fields[0]][side - 2] - self.size[side] for side in (0, 1))
        top, left = (rng.randint(0, room) if rng else round(room / 2) for room in spare)
        value, (height, width) = sample.value, self.size
        with self.working_on(sample.name):
            for field in fields:
                part = sample.tensor(field)[..., top : top + height, left : left + width]
                value = replaced(value, field, part)
        return sample.after(self, value)

    def open(self, is_trial: bool) -> Reader:
        read = self.parent.open(is_trial)
        rng = self.rng.for_pass(is_trial) if self.rng else None
        return lambda index: self._crop(read(index), rng)


class Resize(_ImageStage):
    MODES = "bilinear", "bicubic", "nearest"

    def __init__(
        self, parent: Stage, size: int | Extent, mode: str, keys: tuple[Key, ...] | None
    ) -> None:
        super().__init__(parent, f"resize({size})", keys)
        self.size, self.mode = size, mode

    def _resized(self, image: Tensor) -> Tensor:
        from stridewise.nn import functional

        *lead, height, width = image.shape
        size, shorter = self.size, min(height, width)
        if isinstance(size, int):
            size = size * height // shorter, size * width // shorter
        if size == (height, width):
            return image
        if self.mode == "nearest":
            rows, columns = (
                (2 * _core.arange(new, device=image.device) + 1) * old // (2 * new)
                for new, old in zip(size, (height, width), strict=True)
            )
            return image[..., rows[:, None], columns]
        planes = image.reshape(1, math.prod(lead), height, width)
        planes = planes.to(_core.float64 if image.dtype.itemsize > 4 else _core.float32)
        planes = functional.interpolate(planes, size, mode=self.mode, antialias=True)
        if not image.dtype.is_floating_point:
            planes = planes.round_().clamp_(*range_of(image.dtype))
        return planes.to(image.dtype).reshape(*lead, *size)

    def _resize(self, sample: Sample) -> Sample:
        value = sample.value
        for field in self._images(sample):
            with self.working_on(sample.name):
                value = replaced(value, field, self._resized(sample.tensor(field)))
        return sample.after(self, value)

    def open(self, is_trial: bool) -> Reader:
        read = self.parent.open(is_trial)
        return lambda index: self._resize(read(index))
