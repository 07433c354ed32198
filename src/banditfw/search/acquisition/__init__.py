"""The choice of the next batch of trials. `rules.choose_batch` puts the parts together."""
