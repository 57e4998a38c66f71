"""Rendering of packed buffers. `software` and `gpu` share the draw list, the camera and the light rig."""
