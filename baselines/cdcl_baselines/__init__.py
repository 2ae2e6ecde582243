"""Reference models for cdcl-bench."""
