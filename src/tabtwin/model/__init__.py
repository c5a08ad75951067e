"""Fit, sample, save and load: the layers below, joined."""
