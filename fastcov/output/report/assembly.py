"""Assembly of a self-contained page from a template, scripts, data blocks and the JavaScript libraries."""

import base64
import functools
import hashlib
from collections.abc import Mapping, Sequence
from importlib import metadata, resources
from pathlib import Path
from string import Template

from fastcov.output.report.packing import pack_bytes

_LIBRARIES = {"plotly": "plotly/package_data/plotly.min.js", "itables": "itables/html/dt_bundle.js"}


def assemble_page(template: str, scripts: Sequence[str], blocks: Mapping[str, str]) -> str:
    """Build one HTML file that needs no network.

    Args:
        template: The name of an HTML file in this package. `$style`, `$blocks`, `$script` and `$script_hash` are
            substituted in it.
        scripts: The names of JavaScript files in this package, which are concatenated in order into one module.
        blocks: Output of `pack_json`, by the name that `unpackBlock` takes. The libraries' blocks are added.

    Returns:
        The HTML.
    """
    script = "\n".join(map(_read_asset, scripts))
    return Template(_read_asset(template)).substitute(
        style=_read_asset("style.css"),
        blocks="\n".join(
            f'<script type="text/plain" id="data-{name}">{text}</script>'
            for name, text in {**pack_libraries(), **blocks}.items()
        ),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@functools.cache
def pack_libraries() -> Mapping[str, str]:
    """Pack plotly.js and DataTables. The packages that ship them are slow to import, so only their files are read.

    Returns:
        A data block for each package name.
    """
    return {
        package: pack_bytes(Path(str(metadata.distribution(package).locate_file(path))).read_bytes(), level=2)
        for package, path in _LIBRARIES.items()
    }


def _read_asset(name: str) -> str:
    return resources.files("fastcov.output.report").joinpath(name).read_text("utf-8")
