"""What each clprim problem means, stated in PyTorch.

It makes the tests' fixtures, judges `clprim run` in scripts/compare_pytorch.py, and is the peer that benchmarks time.
"""
