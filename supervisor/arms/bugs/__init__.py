"""The arms that hunt for bugs, and the questions by which every claim is checked."""
