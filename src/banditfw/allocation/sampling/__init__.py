"""Stratified sampling: adaptive and fixed designs, and their estimates."""
