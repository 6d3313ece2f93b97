"""The ``spinfit`` command: one module for each subcommand."""
