"""Completing and mutating a structure, which comes back as it was given but for the change.

given      the file, and the chains of amino acids in it
plan       the residues that the result is to have, and what may move: `completion` and `mutation` each make one
request    the plan as a Problem for the pipeline
applying   a model's new atoms, put into the given structure
review     what the change did to its surroundings
running    the tries at a plan, and their result; `writing` makes that a file, and `tasks` a batch
"""
