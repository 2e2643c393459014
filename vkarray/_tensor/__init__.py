"""`VkTensor`, its indexing and its protocols. Operators are reached by name, through the table."""
