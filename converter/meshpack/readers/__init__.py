"""Parsing and validation of input files. Readers return the model, and import no writer."""
