"""Extraction of triangles and vertex attributes from evaluated meshes."""
