"""Scheduled reviews: periods, what changed between them, histories, forgetting, and their pages."""
