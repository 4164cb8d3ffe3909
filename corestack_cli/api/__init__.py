"""What `import corestack_cli` offers."""
