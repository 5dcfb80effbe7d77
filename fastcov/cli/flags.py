"""Spell the parameters that a library message names as the command's flags."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass

# The library's parameters whose flags have another name.
_RENAMED_FLAGS = {
    "panels": "panel",
    "regions": "region",
    "effects": "effect",
    "scenarios": "scenario",
    "thresholds": "threshold",
    "constants": "constant",
    "rng": "seed",
    "columns": "column",
    "n_people": "ld_n",
    "filters": "filter",
    "learn_effects": "default_effects",
}


def list_flag_names(commands: Iterable[Callable[..., None]]) -> set[str]:
    """Give the Python names of the flags of some `commands`, with those of their groups of options."""
    names = set[str]()
    for command in commands:
        for parameter in inspect.signature(command).parameters.values():
            if is_dataclass(parameter.default):
                names.update(field.name for field in fields(parameter.default))
            elif parameter.kind is parameter.KEYWORD_ONLY:
                names.add(parameter.name)
    return names


def replace_parameters(message: str, flag_names: set[str]) -> str:
    """Replace each backticked parameter in a `message` that is one of the `flag_names`.

    >>> replace_parameters("Give `ld_n` and `rng`, or `beta`.", {"ld_n", "seed"})
    'Give --ld-n and --seed, or `beta`.'
    """

    def format_flag(match: re.Match[str]) -> str:
        name = match[1] if match[1] in flag_names else _RENAMED_FLAGS.get(match[1], match[1])
        return f"--{name.replace('_', '-')}" if name in flag_names else match[0]

    return re.sub(r"`(\w+)`", format_flag, message)
