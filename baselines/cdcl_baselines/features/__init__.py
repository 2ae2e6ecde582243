"""Feature stores, and the extraction of features from text and video files."""
