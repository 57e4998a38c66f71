"""Object filtering, evaluation and instancing."""
