"""How the rounds of a stream are played, for each kind of learner and of set."""
