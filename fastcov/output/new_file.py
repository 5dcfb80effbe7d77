"""Writing one file for the user, which never replaces another."""

from pathlib import Path

from fastcov.errors import InputError
from fastcov.io.text.files import FilePath


def require_new_path(path: FilePath, parameter: str = "out") -> None:
    """Refuse, before any work is done, a path that exists or has no directory.

    Args:
        path: The file to be written.
        parameter: The parameter that names it, for the message.
    """
    path = Path(path)
    if path.exists():
        raise InputError(f"{path} exists already. Give `{parameter}` a new name, or remove it first.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")


def write_new_file(path: FilePath, content: bytes) -> None:
    """Write a file that must not exist. One that cannot be written whole is removed.

    Args:
        path: The file.
        content: Its content.
    """
    file = Path(path).open("xb")  # noqa: SIM115
    try:
        with file:
            file.write(content)
    except OSError as error:
        Path(path).unlink()
        raise InputError(f"Cannot write {path}: {error.strerror}. Free some space, and try again.") from error
