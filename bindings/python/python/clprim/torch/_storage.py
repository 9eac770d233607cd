"""Storages on the device. Python cannot register an allocator, and PyTorch crashes wherever it would use one."""

from typing import Any

import torch

from ..errors import UnsupportedError
from ._bridge import NAME
from ._memory import empty

_Base = torch._C.StorageBase


def _create(cls: type, *args: Any, **kwargs: Any) -> Any:
    """`torch.load`, `deepcopy` and `storage.to` all come through here."""
    device = kwargs.get("device")
    if device is None or isinstance(device, int) or torch.device(device).type != NAME:
        return _Base.__new__(cls, *args, **kwargs)
    host = None if not args or isinstance(args[0], int) else _Base.__new__(cls, *args)
    size = host.nbytes() if host is not None else args[0] if args else kwargs.get("size", 0)
    storage = empty([size], torch.uint8, device=torch.device(device)).untyped_storage()
    return storage if host is None else storage.copy_(host)


def _new(self: torch.UntypedStorage) -> Any:
    return torch.UntypedStorage(device=self.device) if self.device.type == NAME else _Base.new(self)


def _refuse_on_the_device(name: str) -> None:
    plain = getattr(torch.UntypedStorage, name)

    def method(self: torch.UntypedStorage, *args: Any) -> Any:
        if self.device.type == NAME:
            raise UnsupportedError(f"a storage on {NAME} has no {name}: use a tensor, or a copy on the CPU")
        return plain(self, *args)

    setattr(torch.UntypedStorage, name, method)


_refuse_on_the_device("resize_")
_refuse_on_the_device("_byteswap")
torch.UntypedStorage.__new__ = staticmethod(_create)
torch.UntypedStorage.new = _new
