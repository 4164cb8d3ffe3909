"""Following a plan to the letter. Nothing here guesses, and every row is checked."""
