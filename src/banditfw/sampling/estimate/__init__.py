"""From the table of draws to an answer: weights, a linearised quantity, and its warnings."""
