"""Online learners: a set, a kind of feedback and an update rule."""
