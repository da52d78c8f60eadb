"""Faster or more precise forms of single operations."""
