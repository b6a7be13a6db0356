"""The joint face-skull model: sections 4.2 and 5.4 of Madsen et al. (2018)."""
