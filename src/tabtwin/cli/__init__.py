"""The command line: arguments, progress and printing. Heavy libraries are imported only when a command runs."""
