import os
import sys

import pytest

# No test may pass by way of the CPU, unless it asks to.
os.environ["CLPRIM_FALLBACK"] = "error"
os.environ["CLPRIM_PROFILE"] = "none"
os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(autouse=True)
def seeded():
    """Modules draw their weights from the global generator, and no test may depend on those before it."""
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
