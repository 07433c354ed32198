"""Ding and Lavaei's online learners and their kin: a set, a kind of feedback and an update rule."""
