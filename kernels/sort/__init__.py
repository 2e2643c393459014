"""Sorting, and the searches and sets that rest on it. All sort by way of `rows`."""
