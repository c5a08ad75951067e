"""Tables from and to files and frames. `protocol` says what a format does, and `formats` lists them."""
