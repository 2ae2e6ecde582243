"""Text-video retrieval: CLIP4Clip and CVSE."""
