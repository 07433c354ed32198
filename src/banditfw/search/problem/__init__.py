"""What a search is to do: its options, goals, limits and formulas, and amendments to them."""
