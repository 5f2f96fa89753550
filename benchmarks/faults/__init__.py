"""The fault campaign: mail flows while the daemon and everything around it fail. See docs/faults.md."""
