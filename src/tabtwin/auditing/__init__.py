"""Three tables in, estimates and verdicts out. Nothing here knows how a twin was made."""
