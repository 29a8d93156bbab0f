"""Trained models and icons."""
