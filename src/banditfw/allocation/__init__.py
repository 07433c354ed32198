"""Spend a budget of draws where they help most."""
