"""Estate files: reading, applying and exporting them."""
