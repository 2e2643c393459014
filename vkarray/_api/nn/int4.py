"""int4 groupwise weights and the linear layer over them."""

__all__: list[str] = []
