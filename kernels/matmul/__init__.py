"""Products. Each of `operators` is one `contraction`, run as `dots`, `tiles` or `textures`."""
