"""The release. Reading it from the installed metadata would slow every start."""

VERSION = "0.2.0"
