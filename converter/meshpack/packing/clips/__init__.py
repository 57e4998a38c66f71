"""`--clip-tolerance`: quantization and reduction of clips, to an error that is measured at the skin."""
