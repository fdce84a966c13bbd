"""Contrastive pretraining of an encoder on coarse labels."""
