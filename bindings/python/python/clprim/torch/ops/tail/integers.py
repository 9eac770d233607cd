"""Shifts and common divisors."""

import torch
from torch import Tensor

from ..._toolkit import compute, kernel, pointwise, require

for name, sign in {"left": "<<", "right": ">>"}.items():
    pointwise(f"bitwise_{name}_shift.Tensor __{name[0]}shift__.Tensor __{name[0]}shift__.Scalar", f"self {sign} other")
kernel("__ilshift__.Tensor __ilshift__.Scalar")(lambda x, count: x.bitwise_left_shift_(count))
kernel("__irshift__.Tensor __irshift__.Scalar")(lambda x, count: x.bitwise_right_shift_(count))

# Four of Euclid's steps. Any two at least halve both numbers.
EUCLID = "c = b == 0 ? a : a % b; d = c == 0 ? b : b % c; e = d == 0 ? c : c % d; e; e == 0 ? d : d % e"


@kernel("gcd")
def gcd(a: Tensor, b: Tensor) -> Tensor:
    dtype = torch.result_type(a, b)
    require(not dtype.is_floating_point and not dtype.is_complex and dtype != torch.bool, "it takes integers")
    for _ in range(4 * dtype.itemsize):
        a, b = compute(EUCLID, a=a, b=b, dtype=(dtype, dtype))
    return compute("abs(a + b)", a=a, b=b)


@kernel("lcm")
def lcm(a: Tensor, b: Tensor) -> Tensor:
    divisor = gcd(a, b)
    return compute("a / divisor * b", a=a, b=b, divisor=divisor, dtype=divisor.dtype).abs_()
