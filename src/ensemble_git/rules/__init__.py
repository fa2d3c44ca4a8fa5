"""What each operation means. Pure: no git, clock, files or printing."""
