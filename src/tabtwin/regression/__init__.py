"""Regression estimators on released statistics. Nothing here sees a row."""
