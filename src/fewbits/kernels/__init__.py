"""Compiled loops on plain arrays. Callers validate; kernels state their shapes and trust them."""
