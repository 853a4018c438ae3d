"""Every option, declared once for the command line and for Python. Nothing heavy is imported here."""
