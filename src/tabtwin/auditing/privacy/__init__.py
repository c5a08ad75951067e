"""Does the twin give anyone away?"""
