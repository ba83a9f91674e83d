"""How far a model can be trusted, and the report that says so."""
