"""What outlives a process, with the migrations that keep older files open."""
