"""The label that ties a result to the code and the fitted figures that made it."""

import hashlib
from functools import cache
from importlib.metadata import version

from quietside.bundled import MODELS_DIR
from quietside.compiled import source_digest
from quietside.exposure.conditions import EngineName


@cache
def model_version(engine: EngineName) -> str:
    """Such as `0.1.0+surrogate.5f3a9c1e`. It changes with any code or model that could change a number."""
    digest = hashlib.sha256(source_digest("quietside.exposure.estimator").encode())
    for fitted in sorted(MODELS_DIR.glob("*.json")):
        digest.update(fitted.read_bytes())
    return f"{version('quietside')}+{engine}.{digest.hexdigest()[:8]}"
