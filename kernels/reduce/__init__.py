"""Reductions. The `operators` run on one `engine`, which other families use too."""
