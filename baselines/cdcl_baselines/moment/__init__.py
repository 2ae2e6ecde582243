"""Moment retrieval: similarity, XML, ReLoCLNet, CDCL and corpus search."""
