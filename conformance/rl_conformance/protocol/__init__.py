"""The wire protocol, and the processes that speak it."""
