"""Known failures and capabilities, against which a gate compares each run."""
