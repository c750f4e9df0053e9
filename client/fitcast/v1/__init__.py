"""Messages generated from `protos/fitcast/v1` by `make stubs`."""
