"""Scheduled reviews: their config, one period of one model, and the history around it."""
