"""The names of the files and folders that a review history has, whatever its models."""

DEFAULT_HISTORY = "history"  # beside the config

# In the history's folder.
SEAL = "history.json"
PAGE = "index.html"
MARKDOWN = "summary.md"
CACHE = ".cache"

# In each model's folder.
HEAD = "head.json"
RECORDS = "records"

# In both.
LOCK = ".lock"
