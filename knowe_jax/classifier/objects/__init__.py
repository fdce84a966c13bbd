"""Finding many objects in a photo, and learning from boxes what counts as one."""
