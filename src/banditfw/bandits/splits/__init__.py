"""Split tests: visitors are shared among variants in waves, and compared within them."""
