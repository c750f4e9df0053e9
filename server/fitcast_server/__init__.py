"""The fitcast server."""
