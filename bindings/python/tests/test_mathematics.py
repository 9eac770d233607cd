"""What OpInfo's small, tame samples do not reach: whole domains, ties, NaNs, other dtypes and larger sizes."""

import math

import pytest
import torch
from comparison import assert_same, check, check_gradients, randn

INF, NAN = math.inf, math.nan
SIZES = torch.cat([torch.logspace(-37, 38, 300), torch.linspace(0.013, 30, 700), 1 - torch.logspace(-7, -1, 20)])
SIZES = torch.cat([SIZES, torch.tensor([0, 0.5, 1, 2, 9, INF, NAN])])
REALS = torch.cat([SIZES, -SIZES])

# One of each way of working.
SPECIAL = ["digamma", "erfcx", "ndtri", "log_ndtr", "i1e", "bessel_y1", "scaled_modified_bessel_k0"]


@pytest.mark.parametrize("name", SPECIAL)
def test_special_function_over_every_size(name):
    function = getattr(torch.special, name)
    assert_same(function(REALS.to("ocl")), function(REALS.double()).float(), rtol=2e-5, atol=2e-6)


def test_polygamma_on_both_sides_of_zero():
    x = torch.tensor([-7.3, -2.4, -1, 0, 1e-3, 1, 40, 1e6])
    for n in 2, 3, 20:
        assert_same(torch.polygamma(n, x.to("ocl")), torch.polygamma(n, x.double()).float(), rtol=2e-5, atol=1e-30)
    # Midway between two poles their terms cancel exactly, where the CPU is left with its rounding.
    assert_same(torch.polygamma(20, torch.full_like(x, -2.5).to("ocl")), torch.polygamma(20, torch.full_like(x, 3.5)))


def test_incomplete_gamma_in_both_tails():
    sizes = torch.tensor([-1, 0, 1e-6, 0.01, 0.4, 0.9, 1.3, 2, 7.9, 8, 30, 900, 1000, INF, NAN])
    a, x = torch.cartesian_prod(sizes, sizes).T
    for function in torch.igamma, torch.igammac:
        assert_same(function(a.to("ocl"), x.to("ocl")), function(a.double(), x.double()).float(), rtol=1e-4, atol=1e-30)


def test_frexp_is_exact_beside_powers_of_two():
    powers = 2.0 ** torch.arange(-125, 128)
    check(torch.frexp, torch.cat([powers, powers.nextafter(torch.tensor(0.0)), REALS]), rtol=0, atol=0)


def test_gcd_of_the_slowest_pair():
    fibonacci = [1, 1]
    while len(fibonacci) < 92:
        fibonacci.append(sum(fibonacci[-2:]))
    check(torch.gcd, torch.tensor([fibonacci[-2], 0, -12, 0]), torch.tensor([fibonacci[-1], -5, 18, 0]))


def test_ranks_with_ties_and_nans():
    x = torch.tensor([[3, 1, 3, 1, 2, 0], [2, NAN, 5, NAN, 4, 4], [NAN] * 6])
    check(lambda x: (x.median(1), x.nanmedian(1).values, x[:1].mode(1), x[:2].kthvalue(1, 1)), x)


def test_integer_products_are_exact():
    check(torch.mm, torch.arange(12).view(3, 4) * 2**27 + 1, torch.arange(8).view(4, 2) * 2**27 - 3)


def test_complex_product_with_a_lazy_conjugate():
    a, b = (torch.view_as_complex(randn(*shape, 2)) for shape in [(3, 4), (5, 4)])
    check_gradients(lambda a, b: a @ b.mH, a, b)


@pytest.mark.parametrize("upper", [False, True])
def test_triangular_solve_in_halves_ignores_the_other_triangle(upper):
    a = randn(2, 40, 40) / 8 + 2 * torch.eye(40)
    unused = torch.ones(40, 40, dtype=torch.bool).triu(1)
    a = a.masked_fill(unused.T if upper else unused, NAN)
    check(lambda a, b: torch.linalg.solve_triangular(a, b, upper=upper), a, randn(40, 3))
