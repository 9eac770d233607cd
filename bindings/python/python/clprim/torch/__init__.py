"""Importing this registers the PyTorch device `ocl`, and the module `torch.ocl`.

>>> import clprim.torch
>>> model.to("ocl")
"""

from . import _requirements  # noqa: F401  (first, so that an old PyTorch gets a clear error)

# isort: split
from . import _autocast, _device_module, _distributed, _repairs, _storage, ops  # noqa: F401
from ._bridge import as_clprim, as_torch, device
from ._fallback import FallbackError, FallbackWarning, fallbacks

__all__ = ["FallbackError", "FallbackWarning", "as_clprim", "as_torch", "device", "fallbacks"]
