"""Readers for the label formats of common annotation tools. supervision rasterises the shapes it supports."""
