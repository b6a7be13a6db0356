"""Projective shape (Patrangenaru, Yao and Balan): points from views, frames, and means."""
