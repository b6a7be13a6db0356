"""Meshes, poses, shape models, skulls and the kernels that measure them. No files."""
