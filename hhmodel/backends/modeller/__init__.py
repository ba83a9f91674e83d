"""Restraints for MODELLER, and models from it."""
