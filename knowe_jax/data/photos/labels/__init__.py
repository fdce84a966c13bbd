"""From folders, manifests and exports to labelled files."""
