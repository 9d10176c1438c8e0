"""Studies that check tfmuq against known truth."""
