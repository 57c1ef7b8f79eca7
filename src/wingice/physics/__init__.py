"""How ice grows on a wing section. Only the `solver` package needs Numba and SciPy."""
