"""The `gauge` commands: `sync`, `recover` and `simulate`."""
