"""Finding templates, mapping them onto the query and choosing among them."""
