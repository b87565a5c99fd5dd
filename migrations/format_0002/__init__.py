"""The parts of the migration to format 0002, each with its `upgrade` and `downgrade`."""
