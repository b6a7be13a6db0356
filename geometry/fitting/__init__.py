"""A face model fitted to what is seen of a person, with the doubt that is left."""
