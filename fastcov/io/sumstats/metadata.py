"""Read the FILE-meta.yaml sidecar that GWAS-SSF specifies."""

from pathlib import Path

from fastcov.errors import InputError

_SAMPLE_SIZE_KEYS = {"n": "sample_size", "n_cases": "case_count", "n_controls": "control_count"}


def read_sidecar_metadata(path: Path) -> dict[str, float]:
    """Read a study's metadata.

    Args:
        path: The summary statistics, not the sidecar.

    Returns:
        The totals of those of `n`, `n_cases` and `n_controls` that all samples report; and `case_control` and
        `zero_based` if they are true. Empty if there is no sidecar.
    """
    names = (path.name, path.name.removesuffix(".gz"), f"{path.name}.gz")
    candidates = (path.with_name(f"{name}-meta.yaml") for name in names)
    sidecar_path = next(filter(Path.is_file, candidates), None)
    if sidecar_path is None:
        return {}
    import yaml

    try:
        document = yaml.safe_load(sidecar_path.read_bytes())
        samples = document.get("samples") or []
        metadata = {
            name: sum(float(sample[key]) for sample in samples)
            for name, key in _SAMPLE_SIZE_KEYS.items()
            if samples and all(sample.get(key) for sample in samples)
        }
        metadata["case_control"] = any(sample.get("case_control_study") is True for sample in samples)
        metadata["zero_based"] = document.get("coordinate_system") == "0-based"
    except (yaml.YAMLError, OSError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{sidecar_path} is not GWAS-SSF metadata. Correct it, or move it away.") from error
    return {name: value for name, value in metadata.items() if value}
