"""The PyMC model definitions, their PyTensor ops and tissue priors."""
