"""Studies that draw units from a frame: samples and audits."""
