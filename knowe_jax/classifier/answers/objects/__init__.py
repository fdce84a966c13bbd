"""Finding the objects in a photo, drawing them, and scoring that."""
