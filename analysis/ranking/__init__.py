"""Ranking candidate faces against a skull: sections 5.2 and 5.3 of Madsen et al. (2018)."""
