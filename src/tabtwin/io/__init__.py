"""From whatever the user names to its reader or its writer: a file, a folder, a database, a frame or a cluster."""
