"""What `import osard` offers. docs/python.md describes it."""
