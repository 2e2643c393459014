"""Weights of four bits: their `layout`, their `packing`, and the layers that read them."""
