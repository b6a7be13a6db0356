"""The ranking experiments of Madsen et al. (2018), on simulated people."""
