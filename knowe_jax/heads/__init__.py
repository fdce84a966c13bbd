"""Classifiers on features that gain classes session by session."""
