"""The model that the daemon runs, and the policy that says when to trust it."""
