"""Three ways from templates and restraints to coordinates."""
