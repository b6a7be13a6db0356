"""The files that stand for candidates: photographs, coefficients, and folders of them."""
