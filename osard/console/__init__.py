"""The web page, its API, and the endpoints for monitoring."""
