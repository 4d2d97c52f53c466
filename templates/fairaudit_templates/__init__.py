"""Jinja templates: `report/` for pages, and `plugin/` for `fairaudit plugins new`."""
