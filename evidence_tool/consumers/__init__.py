"""Jobs that read datasets: when each is due, running it, and alerts when it is late."""
