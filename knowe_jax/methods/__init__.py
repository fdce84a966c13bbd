"""Methods: a pretraining recipe and a way to learn the sessions."""
