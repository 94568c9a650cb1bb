"""What a stored value means: the transform to a model's examples, and its inverse."""

import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import Field
from pydantic_core import to_json
from torch import Tensor

from autovae.config.section import Section
from autovae.data.examples import Examples, Shape, convert_to_bytes
from autovae.data.resizing import (
    conform_images,
    convert_channels,
    find_byte_level_images,
    has_byte_levels,
    resize_images,
)
from autovae.runtime.errors import UserError

Range = tuple[float, float]

UNIT, BYTE, WORD = (0, 1), (0, 255), (0, 65535)
RANGE_TOLERANCE = 1e-3  # relative to a range's width, for rounding errors
MAX_STANDARD_SCORE = 1e6  # so that its square stays finite


class Schema(Section):
    """stored value = offset + scale · model value. It is fitted once, and saved with the model."""

    is_image: ClassVar[bool]
    value_size: ClassVar[int]  # the bytes of one result of `inverse_transform`
    samples_include_noise: ClassVar[bool]  # whether they are draws from the likelihood
    corrects_residuals: ClassVar[bool]  # the default of mask.correct_residuals

    shape: Shape  # of one example in the model: (channels, height, width) or (features,)
    layout: Shape  # of one example in the stored array
    offset: tuple[float, ...] = (0.0,)  # one for all values, or one for each feature
    scale: tuple[float, ...] = (1.0,)
    is_bounded: bool = True  # True if model values lie in [0, 1], False for standard scores

    @property
    @abstractmethod
    def mask_shape(self) -> Shape:
        """(channels, height, width) of the lattice on which masks are drawn."""

    @property
    def supports_image_files(self) -> bool:
        return False

    @abstractmethod
    def transform(self, values: Tensor, independently: bool = True) -> Examples:
        """Return the examples for a batch of stored `values`, clipped if `is_bounded`.

        With `independently`, no example depends on the rest of the batch.
        """

    @abstractmethod
    def _normalize(self, values: Tensor) -> Tensor: ...

    @abstractmethod
    def _arrange_rows(self, rows: Tensor) -> Tensor:
        """Return a model's flat `rows` in the size, order and precision of stored values."""

    def inverse_transform(self, rows: Tensor, is_deviation: bool = False) -> Tensor:
        """Return stored values for a model's flat `rows`. A standard deviation takes no offset."""
        values = self._arrange_rows(rows)
        offset = values.new_tensor(0 if is_deviation else self.offset)
        return (values * values.new_tensor(self.scale) + offset).reshape(-1, *self.layout)

    def fill_missing(self, values: Tensor, rows: Tensor) -> Tensor:
        """Return `values` with each NaN taken from `rows`, and all other values unchanged."""
        if not values.is_floating_point():
            return values
        return values.where(~values.isnan(), self.inverse_transform(rows).to(values))

    def measure_excess(self, values: Tensor) -> Tensor:
        """Return each example's total distance outside the range, in widths of that range."""
        if not self._may_clip(values):
            return torch.zeros(len(values), device=values.device)
        distances = (self._normalize(values) - 0.5).abs_().sub_(0.5 + RANGE_TOLERANCE)
        return distances.clamp_(min=0).flatten(1).nansum(1).float()

    def with_layout(self, layout: Shape) -> Self:
        """Return the schema of an input whose examples have the shape `layout`, or refuse it."""
        if layout == self.layout:
            return self
        expected, actual = (", ".join(map(str, ("n", *sides))) for sides in (self.layout, layout))
        raise UserError(f"This model takes a batch of shape ({expected}), not ({actual}).")

    def render_images(self, rows: Tensor) -> Tensor | None:
        """Return a model's flat `rows` as 8-bit images, or None if they are not images."""
        return None

    def dump_scaling(self) -> str:
        """Return the part of a data fingerprint that covers the schema. Run ids pin this JSON."""
        fields = self.model_dump(mode="json")
        scaling = {
            "layout": self.layout,
            "channels_last": fields.get("channels_last", False),
            "offset": fields["offset"],
            "scale": fields["scale"],
            "bounded": self.is_bounded,
            "from_files": fields.get("from_files", False),
        }
        return to_json(scaling).decode()

    def _may_clip(self, values: Tensor) -> bool:
        return self.is_bounded

    def _apply_scaling(self, values: Tensor) -> Tensor:
        offset, scale = values.new_tensor(self.offset), values.new_tensor(self.scale)
        return (values - offset) / scale.where(scale > 0, 1)


class TableSchema(Schema):
    """Rows of features, each with an offset and a scale of its own."""

    is_image = False
    value_size = 8
    samples_include_noise = True  # without it, the features would have too little variance
    corrects_residuals = True

    kind: Literal["table"] = "table"

    @property
    def mask_shape(self) -> Shape:
        return (1, 1, *self.shape)

    def transform(self, values: Tensor, independently: bool = True) -> Examples:
        limits = UNIT if self.is_bounded else (-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
        return _mask_missing(self._normalize(values).clamp(*limits).float())

    def _normalize(self, values: Tensor) -> Tensor:
        return self._apply_scaling(values.flatten(1).double())

    def _arrange_rows(self, rows: Tensor) -> Tensor:
        return rows.double()


class ImageSchema(Schema):
    """Images with one value range, which are resized to the model's `shape`."""

    is_image = True
    value_size = 4
    samples_include_noise = False
    corrects_residuals = False

    kind: Literal["image"] = "image"
    channels_last: bool = False
    from_files: bool = False  # True for image files and the named data sets, with white at 1
    # These two only decide how later images are interpreted. Models in format 1 lack them.
    dtype: str | None = None  # of the training array
    has_unit_images: bool = False  # whether it is of floats, with a non-blank image within [0, 1]

    @property
    def mask_shape(self) -> Shape:
        return self.shape

    @property
    def supports_image_files(self) -> bool:
        return self.shape[0] in (1, 3)

    @property
    def has_float_dtype(self) -> bool:
        return "float" in (self.dtype or "")

    @property
    def value_range(self) -> Range:
        return self.offset[0], self.offset[0] + self.scale[0]

    @property
    def stored_shape(self) -> Shape:
        """(channels, height, width) of the stored images."""
        return tuple(self.to_channels_first(torch.empty(0, *self.layout)).shape[1:])

    def with_range(self, value_range: Range) -> Self:
        low, high = value_range
        return self.model_copy(update={"offset": (float(low),), "scale": (float(high - low),)})

    def with_layout(self, layout: Shape) -> Self:
        if layout == self.layout or (channels_last := self._infer_channels_last(layout)) is None:
            return super().with_layout(layout)
        return self.model_copy(update={"layout": layout, "channels_last": channels_last})

    def to_channels_first(self, values: Tensor) -> Tensor:
        """Return a batch of stored images as (count, channels, height, width)."""
        if len(self.layout) == 1:
            return values.reshape(len(values), *self.shape)
        if len(self.layout) == 2:
            return values.unsqueeze(1)
        return values.movedim(3, 1) if self.channels_last else values

    def transform(self, values: Tensor, independently: bool = True) -> Examples:
        """8-bit images stay on their 256 levels: without `independently`, only if all are 8-bit."""
        shape = self.shape
        if values.dtype == torch.uint8 and self.value_range == BYTE and self.stored_shape == shape:
            return Examples(self.to_channels_first(values).flatten(1))
        images = convert_channels(self._normalize(values).clamp(*UNIT).float(), shape[0])
        byte_mask = find_byte_level_images(images) if independently else None
        if byte_mask is None or byte_mask.all() or not byte_mask.any():
            return self._pack_images(images)
        groups = [byte_mask.nonzero()[:, 0], (~byte_mask).nonzero()[:, 0]]
        examples = Examples.concatenate([self._pack_images(images[group]) for group in groups])
        return examples[torch.cat(groups).argsort()]

    def render_images(self, rows: Tensor) -> Tensor:
        return convert_to_bytes(rows).view(-1, *self.shape)

    def _pack_images(self, images: Tensor) -> Examples:
        examples = _mask_missing(conform_images(images, self.shape).flatten(1))
        if not has_byte_levels(examples.values):
            return examples
        return Examples(convert_to_bytes(examples.values), examples.observed_mask)

    def _normalize(self, values: Tensor) -> Tensor:
        values = values if values.dtype == torch.float32 else values.double()
        return self._apply_scaling(self.to_channels_first(values))

    def _arrange_rows(self, rows: Tensor) -> Tensor:
        channels, *size = self.stored_shape
        images = convert_channels(resize_images(rows.view(-1, *self.shape), tuple(size)), channels)
        return images.movedim(1, 3) if self.channels_last else images

    def _may_clip(self, values: Tensor) -> bool:
        low, high = values.aminmax()
        return not (self.value_range[0] <= low.item() and high.item() <= self.value_range[1])

    def _infer_channels_last(self, layout: Shape) -> bool | None:
        """Return None if no image of this model has the shape `layout`."""
        channel_counts = {1, 3} if self.supports_image_files else {self.shape[0]}
        for size in (self.shape[1:], self.stored_shape[1:]):
            if layout in [(*size, count) for count in channel_counts]:
                return True
            is_grayscale = layout == size and 1 in channel_counts
            if is_grayscale or layout in [(count, *size) for count in channel_counts]:
                return False
        return False if layout == (math.prod(self.shape),) and not self.channels_last else None


StoredSchema = Annotated[ImageSchema | TableSchema, Field(discriminator="kind")]


def create_identity_schema(shape: Shape) -> Schema:
    """Return the schema of examples that are stored in the model's own shape, within [0, 1]."""
    if len(shape) == 1:
        return TableSchema(shape=shape, layout=shape)
    return ImageSchema(shape=shape, layout=shape, from_files=True)


def migrate_schema(shape: Shape, form: dict[str, Any] | None) -> Schema:
    """Return the schema for the `shape` and the `form`, if any, of a model in format 1."""
    identity = create_identity_schema(shape)
    if form is None:
        return identity
    fields = form | {"shape": shape, "is_bounded": form["bounded"]}
    keys = fields.keys() & type(identity).model_fields.keys()
    return identity.model_validate({key: fields[key] for key in keys})


def _mask_missing(rows: Tensor) -> Examples:
    """Replace each NaN by 0, and record it in the mask."""
    observed_mask = rows.isfinite()
    return Examples(rows.nan_to_num(0), None if observed_mask.all() else observed_mask.byte())
