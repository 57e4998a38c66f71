"""Array algorithms that do not depend on the scene model."""
