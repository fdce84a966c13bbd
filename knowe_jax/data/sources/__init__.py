"""One module for each dataset of `data.source`. `catalogue.py` names them."""
