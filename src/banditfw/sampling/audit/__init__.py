"""Monetary-unit sampling, with bounds on the misstatement of a ledger."""
