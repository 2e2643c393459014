"""Elementwise commands that wait to be merged. docs/merging.md has the rules."""
