"""What any package may need: reading files as people save them, writing whole ones, wording."""
