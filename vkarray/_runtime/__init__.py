"""The only code that calls Vulkan. It knows memory, shaders and commands, but no tensors."""
