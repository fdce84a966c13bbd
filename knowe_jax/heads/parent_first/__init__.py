"""Our head: name the parent first, then a child or none. `docs/parent-first.md` has the method."""
