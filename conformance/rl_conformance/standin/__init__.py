"""The stand-in: our code in the target's process. It holds the handles and acts out the scripts."""
