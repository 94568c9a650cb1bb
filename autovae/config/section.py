"""The value types of settings, and the base class of every section."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
)
from pydantic_core import PydanticCustomError


def expand_home(path: str | Path) -> Path:
    """Like `Path.expanduser`, but `~name` stays a plain name if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def require_pattern(pattern: str, expectation: str) -> AfterValidator:
    """Return a validator whose message is `expectation`; pydantic's own would show `pattern`."""

    def validate_text(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise PydanticCustomError("pattern", f"it should be {expectation}")
        return text

    return AfterValidator(validate_text)


PositiveFloat = Annotated[float, Field(gt=0, allow_inf_nan=False)]
SampleCount = Annotated[StrictInt, Field(ge=1, le=10_000)]
LayerWidth = Annotated[StrictInt, Field(ge=1, le=65_536)]
ImageSide = Annotated[StrictInt, Field(ge=7, le=512)]
Seed = Annotated[StrictInt, Field(ge=0, lt=2**32)]
# YAML and interpolation give an integer for a path such as 2024.
UserPath = Annotated[
    Path,
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    AfterValidator(expand_home),
]
# A disabled option is None, so that it is not part of a run's id or row.
FalseAsNone = BeforeValidator(lambda value: None if value is False or value == 0 else value)
Device = Annotated[
    str, require_pattern(r"auto|cpu|cuda(:[0-9]{1,2})?", "auto, cpu, cuda or cuda:<index>")
]
StudyName = Annotated[
    str,
    require_pattern(
        r"\w[\w.-]{0,99}",
        "at most 100 letters, digits, underscores, dots and hyphens, not starting with . or -",
    ),
]
PrecisionChoice = Literal["auto", "float32", "bfloat16"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    def _require_ascending(self, *names: str) -> Self:
        values = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if list(values.values()) != sorted(set(values.values())):
            actual = ", ".join(f"{name}={value}" for name, value in values.items())
            raise ValueError(f"needs {' < '.join(values)}, but has {actual}")
        return self


class OpenSection(Section):
    """For a class that may be the user's own, with options that only its constructor declares."""

    model_config = ConfigDict(extra="allow")
    name: str

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name"}, exclude_none=True)
