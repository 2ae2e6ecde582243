"""Features as users have them, and the store that models read them from."""
