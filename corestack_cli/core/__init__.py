"""The vocabulary that every layer shares. Imports no other layer."""
