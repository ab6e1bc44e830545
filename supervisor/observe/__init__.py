"""What scate measures for itself."""
