"""Text to declarations, conditions, queries and claims. The text is parsed, never run."""
