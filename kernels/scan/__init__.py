"""Running sums and products, and the `difference` that undoes a sum."""
