"""One module for each pretraining loss. `catalogue.py` names them."""
