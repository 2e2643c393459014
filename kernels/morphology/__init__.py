"""Binary morphology, connected components and the distance transform."""
