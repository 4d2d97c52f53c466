"""A fitted correction that stands alone: what it reads, how it scores rows, and its files."""
