"""Input checks, tickets, the numba glue and the linear algebra that every part shares."""
