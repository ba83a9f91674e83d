"""Assemblies, heteromers and ligands from a search: the stage between choosing templates and restraining.

`problem.assemble` is the way in. A plain build uses only `offer.offer`, so this module imports nothing.
"""
