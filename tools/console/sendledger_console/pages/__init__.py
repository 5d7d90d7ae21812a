"""One module for each of the reader's questions. A page takes a `Visit`, and any id in its path."""
