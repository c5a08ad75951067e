"""Does the twin look like the real table?"""
