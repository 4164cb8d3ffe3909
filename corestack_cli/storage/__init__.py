"""Stores, manifests, fingerprints, and the one ordered map over blocks."""
