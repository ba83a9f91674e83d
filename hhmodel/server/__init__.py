"""The job server and its page."""
