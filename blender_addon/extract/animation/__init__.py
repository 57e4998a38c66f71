"""Extraction of skins, clips and morph targets. `reader.py` lists the passes in order."""
