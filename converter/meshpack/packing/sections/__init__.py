"""The .mpk section codecs. Each module encodes, validates and decodes one group of related sections.

Rule numbers refer to "What makes a file valid" in docs/mpk-format.md.
"""
