"""What is drawn of answers: heat maps, sheets and the pictures of pages."""
