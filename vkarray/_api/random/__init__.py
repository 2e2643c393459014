"""What `vkarray.random` exports."""
