"""The stored result: its schema, its files and its manifest. docs/formats.md specifies them."""
