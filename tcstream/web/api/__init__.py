"""The JSON API. The pages show what these same functions return."""
