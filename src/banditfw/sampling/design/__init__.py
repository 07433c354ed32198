"""Who is drawn: the strata, the allocation of draws to them, and the choice of units."""
