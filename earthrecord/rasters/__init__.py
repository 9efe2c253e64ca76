"""What the files of a view hold: products, layers, cubes and pictures."""
