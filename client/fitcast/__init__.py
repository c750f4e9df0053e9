"""The fitcast SDK."""
