"""The papers' equations, written densely and literally. Nothing here imports the product."""
