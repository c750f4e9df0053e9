"""Forecasters: the automatic blend, explicit networks and backtests."""
