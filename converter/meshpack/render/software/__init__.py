"""A NumPy rasterizer. Arrays are component-major (one row per component), so operations are contiguous."""
