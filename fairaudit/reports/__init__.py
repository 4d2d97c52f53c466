"""A stored result becomes a report model, which thin renderers make into HTML or a notebook."""
