"""Lights and background, in linear RGB. Lights are defined in view space, so every view is lit."""

import numpy as np

BACKGROUND_COLOR = (0.028, 0.034, 0.048)
SKY_COLOR = (0.22, 0.24, 0.27)
GROUND_COLOR = (0.075, 0.066, 0.06)
SKY_SPECULAR_SCALE = 3.4
"""Multiplies `SKY_COLOR` in specular reflections. Metals have no diffuse term and would be too dark."""
MIN_ROUGHNESS = 0.2
"""Lower values give highlights smaller than a pixel, which alias."""

# Three-point lighting: a warm key light (upper left), a cool fill light (right) and a rim light (behind).
_LIGHT_VECTORS = np.array([[-0.48, 0.62, 0.62], [0.80, 0.05, 0.45], [0.65, 0.30, -0.70]], np.float32)
LIGHT_DIRECTIONS = _LIGHT_VECTORS / np.linalg.norm(_LIGHT_VECTORS, axis=1, keepdims=True)
LIGHT_COLORS = np.array([[0.68, 0.65, 0.60], [0.12, 0.14, 0.17], [0.30, 0.32, 0.36]], np.float32)
