"""The rows of the elementwise table, by family. `elementwise` launches them."""
