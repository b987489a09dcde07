"""The light YOLOv5s of the coal and gangue paper, and the anchor-based YOLOv5s it starts from."""
