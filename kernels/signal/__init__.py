"""Filters along one axis: recursive ones, and polyphase resampling."""
