"""What an experimenter asks next: what matters, whether to stop, and what another setting gives."""
