"""Focused model selection and model averaging."""
