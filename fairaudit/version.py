"""The release number, which the build reads too, and the versions that stored results carry."""

__version__ = "0.4.0"

FORMAT_VERSION = 4  # rises when an earlier release could misread what this one stores
METHOD_VERSION = 4  # rises when the same input would give other numbers
