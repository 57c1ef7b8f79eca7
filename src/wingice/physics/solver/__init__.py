"""A two-dimensional ice accretion solver. No constant is fitted to the tunnel data.

Unless a name gives a unit, lengths are in chords and speeds are fractions of the airspeed. Points are complex
numbers, and outlines run anticlockwise from the trailing edge.
"""
