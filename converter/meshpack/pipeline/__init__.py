"""Option resolution, format selection and output writing for every interface."""
