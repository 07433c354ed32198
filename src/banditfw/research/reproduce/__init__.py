"""The two sources' experiments, each with its claims set beside what is measured."""
