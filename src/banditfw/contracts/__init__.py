"""The contracts of a set, a learner and a stream, as checks that users can run on their own."""
