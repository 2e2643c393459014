"""Files of weights, read and written on the host, for `vkarray._api.nn.weights`."""
