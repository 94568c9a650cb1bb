"""Converting the errors of Hydra, OmegaConf and pydantic into one message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import MissingMandatoryValue
from omegaconf.errors import GrammarParseError, InterpolationResolutionError, OmegaConfBaseException
from pydantic import ValidationError
from yaml import YAMLError

from autovae.runtime.errors import UserError

LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_slurm": "slurm", "submitit_local": "slurm"}
OVERRIDE_HINT = (
    "Select the file with +experiment=<name>, and make `# @package _global_` its first line."
)


@contextmanager
def translate_config_errors() -> Iterator[None]:
    """Convert the errors of Hydra, OmegaConf and pydantic about a request to `UserError`."""
    try:
        yield
    except ValidationError as error:
        raise UserError(" ".join(map(_explain_validation_error, error.errors()[:3]))) from error
    except YAMLError as error:
        raise UserError(f"Cannot read a config: {' '.join(str(error).split())}") from error
    except MissingMandatoryValue as error:
        raise UserError(f"Give {error.full_key}=<value>; --help has examples.") from error
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain_composition_error(error)) from error


def _explain_validation_error(details: Any) -> str:
    # After a key, pydantic may name a list index or the member of a union type.
    parts = (str(part) for part in details["loc"][:2])
    key = ".".join(part for part in parts if not re.search(r"^(\d+|bool|str)$|\[", part))
    if details["type"] == "value_error":
        return f"{key}: {details['ctx']['error']}.".removeprefix(": ")
    if details["type"] == "extra_forbidden":
        return f"There is no setting {key}."
    if details["type"] == "missing":
        return f"{key} is required."
    if details["type"] == "int_type" and str(details["input"]).isdecimal():
        return f"{key}={details['input']!r} is text. Drop the quotes, or use ${{oc.decode:...}}."
    return f"{key}={details['input']}: {details['msg'].replace('Input', 'it')}."


def _explain_composition_error(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if extra := LAUNCHER_EXTRAS.get(name) if group == "hydra/launcher" else None:
            return f"This engine needs an extra: pip install '.[{extra}]' in autovae's directory."
        return f"There is no {group} {name!r}. Choose from {', '.join(error.options)}."
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override!r}. Write each setting as key=value."
    for cause in (error, error.__cause__):
        if isinstance(cause, InterpolationResolutionError | GrammarParseError):
            reason = str(cause).splitlines()[0]
            return f"Cannot interpolate {cause.full_key}: {reason}. For a literal ${{, write \\${{."
    message = " ".join(str(error).partition("\n\n")[0].split())
    if "Invalid Defaults List override" in message:
        return f"{message} {OVERRIDE_HINT}"
    if isinstance(error.__cause__, OmegaConfBaseException):
        return f"{message}: {str(error.__cause__).splitlines()[0]}".removeprefix(": ")
    return message
