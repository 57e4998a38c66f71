"""The data model: immutable tables of NumPy arrays that refer to each other by row index."""
