"""What `vkarray.testing` exports."""
