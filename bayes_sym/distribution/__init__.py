"""Distribution: its exact summaries, its derivation and its compiled form."""
