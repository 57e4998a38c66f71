"""Rendering with wgpu. This is the only package that requires the `view` extra."""
