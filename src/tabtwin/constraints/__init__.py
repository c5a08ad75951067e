"""What a database declares of a table, and making a twin's rows obey it. Nothing here connects to one."""
