"""A head that names the parent first, then a child or none of them."""
