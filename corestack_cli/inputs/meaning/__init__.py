"""What each file and column is, judged from names and the first rows."""
