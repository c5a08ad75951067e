"""Does the twin do the same job as the real table?"""
