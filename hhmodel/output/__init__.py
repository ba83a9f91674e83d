"""A result as text, and where its files go."""
