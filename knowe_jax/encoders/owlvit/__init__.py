"""OWL-ViT (Minderer et al., arXiv 2205.06230), which proposes boxes and describes each."""
