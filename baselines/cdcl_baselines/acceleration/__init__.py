"""Faster forms of what the models compute, applied to them from outside. Each is tested against the plain form."""
