"""The camera and light of the Direct3D 12 and Vulkan samples, in Blender's axes, for the bounds `BOUNDS`."""

from itertools import product

import numpy as np

BOUNDS = np.array([[-3, -2, 0], [3, 2, 1.8]])
BACKGROUND = AMBIENT = 0.25
LIGHT_INTENSITY = 0.75
FIELD_OF_VIEW = np.radians(60)


def normalize_vector(vector):
    return np.divide(vector, np.linalg.norm(vector))


LIGHT_DIRECTION = normalize_vector([1, -2, 3])
FORWARD = normalize_vector([-1, 3, -1.5])
RIGHT = normalize_vector(np.cross(FORWARD, [0, 0, 1]))
UP = np.cross(RIGHT, FORWARD)
CORNERS = np.array(list(product(*BOUNDS.T))) - BOUNDS.mean(axis=0)
DISTANCE = (np.abs(CORNERS @ UP) / np.tan(FIELD_OF_VIEW / 2) - CORNERS @ FORWARD).max()
EYE = BOUNDS.mean(axis=0) - FORWARD * DISTANCE
CAMERA_MATRIX = np.vstack([np.column_stack([RIGHT, UP, -FORWARD, EYE]), [0, 0, 0, 1]])
