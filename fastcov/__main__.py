"""Where the `fastcov` command starts, and `python -m fastcov`."""

import os
import signal


def main() -> None:
    """Take over Ctrl-C before anything is imported, then run the command."""
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _exit_on_interrupt)
    from fastcov import cli

    cli.main()


def _exit_on_interrupt(*_: object) -> None:
    """End at once: a run's folder survives any kill, but libraries can swallow an exception or hang on it."""
    show_cursor = b"\x1b[?25h\n" if os.isatty(2) else b""  # a progress bar hides it
    try:
        os.write(2, show_cursor + b"fastcov: stopped.\n")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
