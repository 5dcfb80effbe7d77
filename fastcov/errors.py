"""The error that fastcov raises for a user's mistake, and the formatting of messages."""

import re
from collections.abc import Sequence


class InputError(ValueError):
    """Input that cannot be used.

    The message names the cause and the remedy. It puts the Python names of parameters in backticks, which the
    command replaces with its flags.
    """


def format_names(names: Sequence[str], max_count: int = 3) -> str:
    """List names in a message.

    Args:
        names: The names.
        max_count: How many to show.

    Returns:
        The first names, and how many more there are.
    """
    remainder = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + remainder


def escape_control_codes(text: str) -> str:
    r"""Make text from a user's file safe to print.

    Args:
        text: Any text.

    Returns:
        The text, with the codes that a terminal would interpret written as escapes.

    >>> print(escape_control_codes("rs1\x1b[2J"))
    rs1\x1b[2J
    """
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda code: f"\\x{ord(code[0]):02x}", text)
