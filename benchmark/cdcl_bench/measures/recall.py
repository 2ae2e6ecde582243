"""Until its last importer has moved to `tasks`."""

IOUS = (0.3, 0.5, 0.7)
