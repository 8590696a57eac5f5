"""The best unread articles for a reader, now."""
