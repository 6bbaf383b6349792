"""Measurements beside the fastest peer, in one run. See docs/performance.md."""
