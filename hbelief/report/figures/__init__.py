"""The figures of every page, by what they show."""
