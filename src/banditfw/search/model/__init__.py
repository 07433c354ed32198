"""From the table of trials to a posterior for each outcome, and its predictions."""
