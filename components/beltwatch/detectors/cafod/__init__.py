"""Camera-adaptive foreign object detection."""
