"""The built-in head and skull, modelled from published measurements in the anatomical frame."""
