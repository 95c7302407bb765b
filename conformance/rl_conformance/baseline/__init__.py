"""The user's file of known failures and capabilities, against which a gate compares each run."""
