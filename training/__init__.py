"""Everything that makes a shipped weight or table."""
