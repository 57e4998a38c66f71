"""Serialization of the model to bytes. Writers import no reader."""
