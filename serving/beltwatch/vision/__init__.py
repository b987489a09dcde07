"""Pictures and their geometry, with no model: corners, views, drawing, LabelMe files, video."""
