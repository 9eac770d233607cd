"""`torch.distributed` over gloo, which reads only the host's memory. Each collective goes there and back."""

import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ._bridge import NAME


def _through_the_host(op: Any) -> Any:
    formals = [formal.name for formal in op._schema.arguments]

    def collective(*args: Any, **kwargs: Any) -> Any:
        written: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

        def to_host(value: Any, formal: str) -> Any:
            if isinstance(value, list):
                return [to_host(item, formal) for item in value]
            if not isinstance(value, torch.Tensor) or value.device.type != NAME:
                return value
            host = value.detach().to("cpu", memory_format=torch.contiguous_format)
            if not formal.startswith("input") and op.name() != "c10d::send":
                written[id(host)] = host, value
            return host

        results = op(*map(to_host, args, formals), **kwargs)
        if written:
            torch.distributed.Work.unbox(results[-1] if isinstance(results, tuple) else results).wait()
        for host, tensor in written.values():
            tensor.detach().copy_(host)
        return tree_map_only(torch.Tensor, lambda host: written.get(id(host), (host, host))[1], results)

    return collective


if torch.distributed.is_available():
    _library = torch.library.Library("c10d", "IMPL")
    with warnings.catch_warnings():
        # PyTorch's own kernels for the device, which these replace, look for a backend written in C++.
        warnings.simplefilter("ignore")
        for _name in torch._C._dispatch_get_registrations_for_dispatch_key("PrivateUse1"):
            if _name.startswith("c10d::"):
                _op = getattr(torch.ops.c10d, _name.removeprefix("c10d::")).default
                _library.impl(_op, _through_the_host(_op), "PrivateUse1", allow_override=True)
