"""What several tables are to each other: keys, links, the person, and the part that each link plays."""
