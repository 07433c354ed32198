"""Berthet and Perchet's upper-confidence Frank-Wolfe: spread draws to minimise an objective."""
