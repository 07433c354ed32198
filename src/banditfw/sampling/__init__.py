"""Estimate from few costly samples: adaptive and fixed designs, and audits."""
