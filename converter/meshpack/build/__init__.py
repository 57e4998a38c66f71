"""Incremental, parallel builds of directories of assets, and integration with build systems."""
