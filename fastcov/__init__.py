"""Fine-mapping for GWAS, with credible sets whose probability can be believed."""

import lazy_loader

__version__ = "0.3.0"

# The public names are those of __init__.pyi. Each is imported on first use, so that `fastcov --help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
