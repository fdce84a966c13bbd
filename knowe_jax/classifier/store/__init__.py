"""The model folder, its files and migrations, undo and redo."""
